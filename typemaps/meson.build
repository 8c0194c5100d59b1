typemaps = []
foreach name : ['audio', 'dmabuf', 'gl', 'sensor', 'text', 'video']
  typemaps += import('fs').copyfile(name + '.toml', install: true, install_dir: typemap_dir)
endforeach
