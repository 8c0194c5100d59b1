// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/catalog.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "gst/base/handles.hpp"
#include "gst/base/text.hpp"
#include "gst/base/text_file.hpp"

namespace jit {
namespace {

namespace fs = std::filesystem;

// The shipped maps are found from the library, in the build tree or in a prefix that has been
// moved.
fs::path shipped_maps() {
  static const char kAnchor = 0;
  Dl_info library{};
  std::error_code ignored;
  if (dladdr(&kAnchor, &library) != 0) {
    const fs::path folder = fs::canonical(library.dli_fname, ignored).parent_path();
    for (const fs::path& way :
         {fs::path(TYPEMAP_DIR).lexically_relative(LIBRARY_DIR), fs::path("../typemaps")}) {
      if (fs::exists(folder / way / "video.toml", ignored))
        return (folder / way).lexically_normal();
    }
  }
  return TYPEMAP_DIR;
}

std::vector<fs::path> search_path() {
  std::vector<fs::path> folders;
  const gchar* chosen = g_getenv("GST_JIT_TYPEMAP_PATH");
  std::istringstream list(chosen != nullptr ? chosen : "");
  for (std::string folder; std::getline(list, folder, G_SEARCHPATH_SEPARATOR);) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.push_back(fs::path(g_get_user_data_dir()) / "gst-jit" / "typemaps");
  folders.push_back(shipped_maps());
  return folders;
}

// In the order of the search path. Opening a pipe would wait for its writer.
std::vector<fs::path> map_files() {
  std::vector<fs::path> files;
  for (const fs::path& folder : search_path()) {
    std::error_code ignored;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder, ignored), {})) {
      if (path.extension() == ".toml" && !path.filename().string().starts_with('.') &&
          !fs::is_fifo(path, ignored))
        files.push_back(path);
    }
  }
  return files;
}

MapPtr load_file(const fs::path& path, const MapFinder& find = load_base_map) {
  const StringPtr shown(g_filename_display_name(path.c_str()));
  try {
    return parse_map(read_bytes(path, kLargestMapFile), find);
  } catch (const std::system_error& error) {
    throw LoadError(shown.get() + (": " + error.code().message()));
  } catch (const types::MapError& error) {
    throw LoadError(shown.get() + (":" + std::to_string(error.line)) + ": " + error.what());
  }
}

// Throws LoadError if there is none.
fs::path find_file(const std::string& name) {
  std::error_code ignored;
  std::string tried;
  for (const fs::path& folder : search_path()) {
    fs::path path = folder / (name.ends_with(".toml") ? name : name + ".toml");
    if (fs::exists(path, ignored)) return path;
    tried += (tried.empty() ? "" : ", ") + folder.string();
  }
  throw LoadError(valid_utf8(name + ": no such file, and no map of that name in " + tried));
}

// Whether what leads out of the memory is installed.
bool is_readable(const types::TypeMap& map) {
  const types::MapParts& parts = map.parts();
  return std::ranges::any_of(parts.edges, [&](const types::Edge& edge) {
    return map.adds(map.family(edge.from).type.domain) &&
           !map.adds(map.family(edge.to).type.domain) && parts.transforms[edge.transform].available;
  });
}

}  // namespace

MapPtr load_base_map(const std::string& name) {
  if (name.find(G_DIR_SEPARATOR) != std::string::npos)
    throw LoadError("give the name of a map on the search path, and not a path");
  return load_file(find_file(name), {});
}

MapPtr load_map(const std::string& name_or_path) {
  std::error_code ignored;
  const bool has_suffix = name_or_path.ends_with(".toml");
  const bool is_file = fs::is_regular_file(name_or_path, ignored);
  // A recording that happens to be called "video" must not hide the map of that name.
  if (name_or_path.find(G_DIR_SEPARATOR) != std::string::npos || (has_suffix && is_file))
    return load_file(name_or_path);
  fs::path path = name_or_path;
  try {
    path = find_file(name_or_path);
  } catch (const LoadError&) {
    if (!is_file) throw;
  }
  return load_file(path);
}

Catalog::Catalog(const std::string& first) {
  if (!first.empty()) add(load_map(first));
  std::map<std::string, MapPtr> bases;
  const auto find_base = [&bases](const std::string& name) {
    MapPtr& base = bases[name];
    if (!base) base = load_base_map(name);
    return base;
  };
  std::set<std::string> settled;
  for (const fs::path& path : map_files()) {
    const std::string name = path.filename();
    if (settled.contains(name)) continue;
    try {
      MapPtr map = load_file(path, find_base);
      if (const auto broken = broken_.find(name); broken != broken_.end()) {
        broken->second.hidden = std::move(map);
      } else {
        add(std::move(map));
      }
      settled.insert(name);
    } catch (const LoadError& error) {
      broken_.emplace(name, BrokenMap{error.what(), nullptr});
    }
  }
}

void Catalog::add(MapPtr map) {
  if (map->parts().memory.empty()) {
    maps_.push_back(std::move(map));
  } else if (is_readable(*map)) {
    memory_maps_.push_back(std::move(map));
  }
}

MapPtr Catalog::memory_map(const std::string& domain) const {
  const auto found =
      std::ranges::find_if(memory_maps_, [&](const MapPtr& map) { return map->adds(domain); });
  return found != memory_maps_.end() ? *found : nullptr;
}

MapPtr Catalog::map_of(const types::Type& type) const {
  const auto found = std::ranges::find_if(
      maps_, [&](const MapPtr& map) { return map->classify(type).has_value(); });
  if (found != maps_.end()) return *found;
  const MapPtr map = memory_map(type.domain);
  return map && map->classify(type) ? map : nullptr;
}

std::string Catalog::faults() const {
  std::string text;
  for (const auto& [name, map] : broken_) text += (text.empty() ? "" : "; ") + map.fault;
  return text;
}

std::string Catalog::fault_that_hides(const types::Type& type) const {
  for (const auto& [name, map] : broken_) {
    if (map.hidden && map.hidden->classify(type) && !map_of(type)) return map.fault;
  }
  return {};
}

}  // namespace jit
