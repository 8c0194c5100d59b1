# Each reader is linked with one of two drivers: libFuzzer in the build that scripts/fuzz.sh makes,
# and a short seeded run in any other.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('cpp_args')
libfuzzer_driver = static_library('libfuzzer', 'libfuzzer.cpp', dependencies: gstjit_dep,
  build_by_default: false)
seeded_driver = static_library('seeded', 'seeded.cpp', dependencies: gstjit_dep)

fuzz_readers = {
  'caps': {'rounds': 10000},
  'elements': {'rounds': 20, 'sources': 'event_script.cpp', 'dependencies': check_dep},
  'event': {'rounds': 10000, 'sources': 'event_script.cpp'},
  'trace': {'rounds': 1000, 'dependencies': report_dep},
  'typemap': {'rounds': 1000},
}
if zmq_dep.found()
  fuzz_readers += {'wire': {'rounds': 100000, 'dependencies': net_dep}}
endif

known_leaks = []
if fuzzing
  known_leaks = shared_library('knownleaks', '../variants/known_leaks.c',
    link_args: '-Wl,-z,initfirst')
endif

fuzzers = []
foreach name, reader : fuzz_readers
  fuzzer = executable('fuzz_' + name, name + '_reader.cpp', reader.get('sources', []),
    cpp_args: '-DTYPEMAP_DIR="@0@"'.format(meson.project_source_root() / 'typemaps'),
    dependencies: [gstjit_dep, reader.get('dependencies', [])],
    link_whole: fuzzing ? libfuzzer_driver : seeded_driver,
    link_with: known_leaks,
    link_args: fuzzing ? '-fsanitize=fuzzer' : [],
  )
  fuzzers += fuzzer
  if not fuzzing
    test('fuzz/' + name, fuzzer, args: reader['rounds'].to_string(), env: check_env,
      depends: jit_plugin, timeout: 300)
  endif
endforeach
alias_target('fuzzers', fuzzers, jit_plugin)
