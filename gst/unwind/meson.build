# For each shared library of ours. On 32-bit ARM, libstdc++ itself resumes after destructors.
unwind_dep = declare_dependency()
if host_machine.cpu_family() != 'arm'
  unwind_dep = declare_dependency(
    link_whole: static_library('gstjitunwind', 'unwind.cpp', pic: true),
    link_args: '-Wl,--wrap=_Unwind_Resume,--wrap=__gxx_personality_v0',
    dependencies: dependency('dl'),
  )
endif
