broker_sources = files(
  'branch.cpp',
  'branch_pad.cpp',
  'broker.cpp',
  'broker_element.cpp',
  'broker_properties.cpp',
  'negotiator.cpp',
  'outlet.cpp',
  'routing.cpp',
  'shared_frame.cpp',
  'wish.cpp',
)
