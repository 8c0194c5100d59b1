# The tool lists streams too, so this part needs no ZeroMQ.
directory_deps = [gst_dep, threads_dep]
directory_dep = declare_dependency(
  link_with: static_library('gstjitdirectory',
    '../address.cpp',
    'directory.cpp',
    'entry_files.cpp',
    'entry_format.cpp',
    'folder_directory.cpp',
    'folder_watch.cpp',
    'private_folder.cpp',
    include_directories: root_inc,
    dependencies: directory_deps,
    pic: true,
  ),
  include_directories: root_inc,
  dependencies: directory_deps,
)
