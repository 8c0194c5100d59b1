# Frames in GL memory, in DMABuf and in a consumer's pool. Mesa renders without a display or a GPU.
gst_allocators_dep = dependency('gstreamer-allocators-1.0', kwargs: gst_requirement)
gl_env = {'GST_GL_PLATFORM': 'egl', 'GST_GL_WINDOW': 'egl-device', 'LP_NUM_THREADS': '0'}
# conda-forge's build has no GLES.
gst_gl_dep = dependency('gstreamer-gl-1.0', required: false)
has_gles = gst_gl_dep.found() and gst_gl_dep.get_variable('gl_apis').contains('gles2')
foreach name : ['consumer_pool', 'dmabuf', 'gl']
  test('buffers/' + name,
    executable(name + '_test', name + '_test.cpp', dependencies: [check_dep, gst_allocators_dep],
      cpp_args: ['-DSTRICTEST_GL_API="@0@"'.format(has_gles ? 'gles2' : 'opengl3'),
                 zmq_dep.found() ? '-DHAVE_LINKS' : [],
                 yuv_dep.found() ? [] : '-DWITHOUT_LIBYUV'],
      override_options: driver_options),
    env: check_env + gl_env,
    depends: zmq_dep.found() ? [jit_plugin, net_plugin] : jit_plugin,
    protocol: 'tap',
    timeout: 900,
  )
endforeach
