# Real cameras, servers and sinks.
test('devices/capture_rate',
  executable('capture_rate_test', 'capture_rate_test.cpp', dependencies: [core_dep, gtest_dep]),
  protocol: 'gtest',
)
foreach name : ['libcamera', 'outage', 'recording', 'slow_camera']
  program = executable(name + '_test', name + '_test.cpp', dependencies: [check_dep, gst_audio_dep])
  test('devices/' + name, program, env: check_env, depends: jit_plugin, protocol: 'tap',
    timeout: 900)
endforeach
foreach name : ['away', 'demo', 'display', 'http', 'rtsp']
  test('devices/' + name, python,
    args: [tap, files(name + '_test.py')],
    protocol: 'tap',
    env: check_env + {'DEMO': demo.full_path()},
    depends: [jit_plugin, demo],
    timeout: 600,
  )
endforeach

test('devices/v4l2', python,
  args: [
    files('guest.py'),
    meson.current_build_dir() / 'guest',
    executable('v4l2_test', 'v4l2_test.cpp', dependencies: [check_dep, gst_base_dep]),
    jit_plugin,
    typemaps,
  ],
  env: check_env,
  protocol: 'tap',
  suite: 'full',
  timeout: 3600,
)
