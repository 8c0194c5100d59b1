# The tool lists streams too, so this part needs no ZeroMQ. Whoever uses it links libgstjit too.
directory_deps = [gst_dep, json_dep, nats_dep, threads_dep]
nats_sources = []
if nats_dep.found()
  directory_deps += dependency('openssl', include_type: 'system')
  nats_sources = [
    'directory/nats/bucket.cpp',
    'directory/nats/client.cpp',
    'directory/nats/nats_directory.cpp',
    'directory/nats/url.cpp',
  ]
endif
directory_dep = declare_dependency(
  link_with: static_library('gstjitdirectory',
    'address.cpp',
    'directory/directory.cpp',
    'directory/entry_files.cpp',
    'directory/entry_format.cpp',
    'directory/folder_choice.cpp',
    'directory/folder_directory.cpp',
    'directory/folder_registration.cpp',
    'directory/private_folder.cpp',
    nats_sources,
    include_directories: root_inc,
    cpp_args: '-DJIT_HAS_NATS=@0@'.format(nats_dep.found().to_int()),
    dependencies: directory_deps,
    pic: true,
  ),
  include_directories: root_inc,
  dependencies: directory_deps,
)

# The tool makes keys too.
keys_dep = declare_dependency(compile_args: '-DJIT_HAS_KEYS=0')
if zmq_dep.found()
  keys_dep = declare_dependency(
    link_with: static_library('gstjitkeys', 'keys.cpp',
      include_directories: root_inc,
      dependencies: [gst_dep, zmq_dep],
      pic: true,
    ),
    compile_args: '-DJIT_HAS_KEYS=1',
    dependencies: zmq_dep,
  )
endif
