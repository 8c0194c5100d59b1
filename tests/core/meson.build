simulation_dep = declare_dependency(
  link_with: static_library('simulation', 'simulation.cpp', dependencies: core_dep),
  dependencies: [core_dep, gtest_dep],
)

test('core',
  executable('core_test',
    'crowd_test.cpp',
    'graph_test.cpp',
    'law_test.cpp',
    'link_test.cpp',
    'parts_test.cpp',
    'picture_test.cpp',
    'recorder_test.cpp',
    'scheduler_test.cpp',
    'slot_test.cpp',
    'staleness_test.cpp',
    'sweep_test.cpp',
    'trace_test.cpp',
    'tracks_test.cpp',
    'types_test.cpp',
    dependencies: [analysis_dep, simulation_dep],
  ),
  protocol: 'gtest',
  timeout: 600,
)

test('month', executable('month_test', 'month_test.cpp', dependencies: simulation_dep),
  protocol: 'gtest', suite: 'full', timeout: 1800)

farm_dep = declare_dependency(
  link_with: static_library('farm', 'service_figures.cpp', 'service_simulation.cpp',
    dependencies: core_dep),
  dependencies: simulation_dep,
)
test('rota',
  executable('rota_test', 'service_test.cpp', 'service_failure_test.cpp', dependencies: farm_dep),
  protocol: 'gtest', timeout: 600)
test('farm-scale', executable('farm_scale_test', 'service_scale_test.cpp', dependencies: farm_dep),
  protocol: 'gtest', suite: 'full', timeout: 1800)
