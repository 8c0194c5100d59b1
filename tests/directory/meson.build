directory_sources = ['contract_test.cpp', 'fixture.cpp', 'folder_test.cpp', 'ls_test.cpp']
directory_suites = {'folder': 'Folder*', 'ls': 'Ls*'}
if nats_dep.found()
  directory_sources += ['nats_access_test.cpp', 'nats_test.cpp']
  directory_suites += {'nats': 'Nats*', 'cluster': 'Cluster*'}
endif
if zmq_dep.found()
  directory_sources += 'device_provider_test.cpp'
  directory_suites += {'devices': 'Devices*'}
endif

directory_test = executable('directory_test', directory_sources,
  dependencies: [directory_support_dep, gtest_dep])
directory_publisher = executable('publisher', 'publisher.cpp', dependencies: [directory_dep, gstjit_dep])
foreach name, filter : directory_suites
  test('directory/' + name, directory_test,
    args: '--gtest_filter=' + filter,
    env: check_env + {'JIT_TOOL': jit_tool.full_path(), 'JIT_PUBLISHER': directory_publisher.full_path()},
    depends: [directory_publisher, name == 'ls' ? jit_tool : [], name == 'devices' ? net_plugin : []],
    protocol: 'gtest',
    timeout: 600,
  )
endforeach
