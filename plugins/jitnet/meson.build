net_sources = files(
  'address.cpp',
)
net_deps = [directory_dep, gstjit_dep, threads_dep, zmq_dep]

# The tests use its parts too.
net_lib = static_library('gstjitnetparts', net_sources, dependencies: net_deps, pic: true)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_deps)
