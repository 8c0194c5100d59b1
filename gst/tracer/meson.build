tracer_dep = declare_dependency(
  link_with: static_library('gstjittracing',
    'output.cpp',
    'traced_element.cpp',
    'tracing.cpp',
    dependencies: [gstjit_dep, gst_base_dep, threads_dep],
    pic: true,
  ),
  dependencies: [analysis_dep, gstjit_dep, gst_base_dep, threads_dep],
)
