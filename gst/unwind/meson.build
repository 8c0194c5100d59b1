# For each shared library of ours. On 32-bit ARM, libstdc++ itself resumes after destructors.
unwind_dep = declare_dependency()
if host_machine.cpu_family() != 'arm'
  unwind_dep = declare_dependency(
    # ThreadSanitizer would give each function a destructor's landing pad.
    link_whole: static_library('gstjitunwind', 'unwind.cpp', cpp_args: '-fno-sanitize=all',
      pic: true),
    link_args: '-Wl,--wrap=_Unwind_Resume,--wrap=__gxx_personality_v0',
    dependencies: dependency('dl'),
  )
endif
