# Each folder has files that the release of its name wrote, and report.json is what its tool made of
# trace.json. They are never changed.
test('released/files', python,
  args: [tap, files('files_test.py')],
  protocol: 'tap',
  env: check_env + {'JIT_TOOL': jit_tool.full_path()},
  depends: [jit_plugin, jit_tool],
  timeout: 300,
)
if zmq_dep.found()
  test('released/keys',
    executable('released_keys', 'keys_test.cpp', dependencies: [gstjit_dep, gtest_dep, keys_dep],
      override_options: driver_options),
    env: {'JIT_RELEASED': meson.current_source_dir()},
    protocol: 'gtest',
  )
endif
