# The tool lists streams too, so this part needs no ZeroMQ. Whoever uses it links libgstjit too.
directory_deps = [gst_dep, nats_dep, threads_dep]
nats_sources = ['no_nats_directory.cpp']
if nats_dep.found()
  directory_deps += dependency('openssl', include_type: 'system')
  nats_sources = [
    'nats/bucket.cpp',
    'nats/client.cpp',
    'nats/connection.cpp',
    'nats/registration.cpp',
    'nats/url.cpp',
    'nats/watch.cpp',
    'nats_directory.cpp',
  ]
endif
directory_dep = declare_dependency(
  link_with: static_library('gstjitdirectory',
    '../address.cpp',
    'directory.cpp',
    'entry_files.cpp',
    'entry_format.cpp',
    'folder_directory.cpp',
    'folder_watch.cpp',
    'printable.cpp',
    'private_folder.cpp',
    nats_sources,
    include_directories: root_inc,
    dependencies: directory_deps,
    pic: true,
  ),
  include_directories: root_inc,
  dependencies: directory_deps,
)
