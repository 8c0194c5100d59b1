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

MapPtr load_file(const fs::path& path) {
  const StringPtr shown(g_filename_display_name(path.c_str()));
  try {
    return parse_map(read_bytes(path, kLargestMapFile));
  } catch (const std::system_error& error) {
    throw LoadError(shown.get() + (": " + error.code().message()));
  } catch (const types::MapError& error) {
    throw LoadError(shown.get() + (":" + std::to_string(error.line)) + ": " + error.what());
  }
}

}  // namespace

MapPtr load_map(const std::string& name_or_path) {
  std::error_code ignored;
  const bool has_suffix = name_or_path.ends_with(".toml");
  const bool is_file = fs::is_regular_file(name_or_path, ignored);
  // A recording that happens to be called "video" must not hide the map of that name.
  if (name_or_path.find(G_DIR_SEPARATOR) != std::string::npos || (has_suffix && is_file))
    return load_file(name_or_path);
  std::string tried;
  for (const fs::path& folder : search_path()) {
    const fs::path path = folder / (has_suffix ? name_or_path : name_or_path + ".toml");
    if (fs::exists(path, ignored)) return load_file(path);
    tried += (tried.empty() ? "" : ", ") + folder.string();
  }
  if (is_file) return load_file(name_or_path);
  throw LoadError(valid_utf8(name_or_path + ": no such file, and no map of that name in " + tried));
}

Catalog::Catalog(const std::string& first) {
  if (!first.empty()) maps_.push_back(load_map(first));
  std::set<std::string> settled;
  for (const fs::path& path : map_files()) {
    const std::string name = path.filename();
    if (settled.contains(name)) continue;
    try {
      MapPtr map = load_file(path);
      const auto broken = broken_.find(name);
      (broken != broken_.end() ? broken->second.hidden : maps_.emplace_back()) = std::move(map);
      settled.insert(name);
    } catch (const LoadError& error) {
      broken_.emplace(name, BrokenMap{error.what(), nullptr});
    }
  }
}

MapPtr Catalog::map_of(const types::Type& type) const {
  const auto found = std::ranges::find_if(
      maps_, [&](const MapPtr& map) { return map->classify(type).has_value(); });
  return found != maps_.end() ? *found : nullptr;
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
