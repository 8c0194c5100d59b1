# Frames that cross between processes with no copy.
foreach name : ['channel', 'sharing']
  test('memory/' + name,
    executable('memory_' + name, name + '_test.cpp', dependencies: [check_dep, net_dep],
      override_options: driver_options),
    env: check_env,
    depends: [jit_plugin, net_plugin],
    protocol: 'tap',
    timeout: 900,
  )
endforeach
