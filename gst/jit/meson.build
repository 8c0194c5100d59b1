jit_sources += files(
  'app_feeder.cpp',
  'app_output.cpp',
  'app_worker.cpp',
  'gstjitevent.cpp',
  'gstjitmeta.cpp',
  'gstjitregion.cpp',
  'gstjittransform.cpp',
  'gstjittypemap.cpp',
  'objects.cpp',
)
