jit_sources += files(
  'app_feeder.cpp',
  'app_output.cpp',
  'app_service.cpp',
  'app_worker.cpp',
  'gstjitevent.cpp',
  'gstjitmeta.cpp',
  'gstjitregion.cpp',
  'gstjitservice.cpp',
  'gstjittransform.cpp',
  'gstjittypemap.cpp',
  'objects.cpp',
)
