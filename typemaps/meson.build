foreach name : ['audio', 'sensor', 'text', 'video']
  configure_file(input: name + '.toml', output: name + '.toml', copy: true,
    install: true, install_dir: typemap_dir)
endforeach
