net_sources = files(
  'link/consumer.cpp',
  'link/dialer.cpp',
  'link/eos_watch.cpp',
  'link/head_start.cpp',
  'link/listening_socket.cpp',
  'link/network.cpp',
  'link/playout.cpp',
  'link/publication.cpp',
  'link/publisher.cpp',
  'link/receiver.cpp',
  'link/local_socket.cpp',
  'link/sender.cpp',
  'link/server.cpp',
  'link/session.cpp',
  'link/socket.cpp',
  'link/subscription.cpp',
  'link_settings.cpp',
  'service/client_link.cpp',
  'service/remote_farm.cpp',
  'service/remote_listing.cpp',
  'wire/calls.cpp',
  'wire/caps_codec.cpp',
  'wire/labels.cpp',
  'wire/metas.cpp',
  'wire/pieces.cpp',
  'wire/planes.cpp',
  'wire/protocol.cpp',
)
net_deps = [directory_dep, gstjit_dep, gst_audio_dep, gst_video_dep, keys_dep, threads_dep, zmq_dep]

# The tests use its parts too.
net_lib = static_library('gstjitnetparts', net_sources, dependencies: net_deps, pic: true)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_deps)

net_plugin = shared_library('gstjitnet',
  'brokersink.cpp',
  'brokersrc.cpp',
  'device_provider.cpp',
  'jitcall.cpp',
  'jitserve.cpp',
  'plugin.cpp',
  dependencies: [net_dep, unwind_dep],
  link_args: '-Wl,--version-script=' + plugin_symbols,
  link_depends: plugin_symbols,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
