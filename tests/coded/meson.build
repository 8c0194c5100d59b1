# Coded video in the broker: decoding, history and the recorder example.
test('coded/plan',
  executable('plan_test', 'plan_test.cpp', dependencies: [core_dep, gtest_dep]),
  protocol: 'gtest',
)
foreach name : ['decoding', 'history'] + (zmq_dep.found() ? ['linked'] : [])
  program = executable('coded_' + name, name + '_test.cpp', dependencies: check_dep,
    override_options: driver_options)
  test('coded/' + name, program, env: check_env, protocol: 'tap', timeout: 900,
    depends: [jit_plugin, name == 'linked' ? net_plugin : []])
endforeach
if jit_gir.length() > 0
  test('coded/recorder', python, args: [tap, files('recorder_test.py')], protocol: 'tap',
    env: python_env, depends: [jit_plugin, jit_gir], timeout: 300)
endif
