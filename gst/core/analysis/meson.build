# For the tracer and the tool. It is no part of libgstjit, which every camera loads.
analysis_dep = declare_dependency(
  link_with: static_library('gstjitanalysis',
    'advice.cpp',
    'chrome_format.cpp',
    'figures.cpp',
    'findings.cpp',
    'lineage.cpp',
    'recording.cpp',
    'summary.cpp',
    'sweep.cpp',
    'trace.cpp',
    include_directories: root_inc,
    dependencies: json_dep,
    pic: true,
  ),
  include_directories: root_inc,
)
