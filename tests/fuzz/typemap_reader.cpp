// SPDX-License-Identifier: LGPL-2.1-or-later

// The reader of type maps, and the planning that trusts what it has let through.

#include <algorithm>

#include "gst/core/types/bounds.hpp"
#include "gst/core/types/modes.hpp"
#include "gst/core/types/tree.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/catalog.hpp"
#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {
namespace {

constexpr std::size_t kMostWishes = 3;

// Each of the map's scales at its nth step.
types::Type on_scales(const types::TypeMap& map, types::FamilyId family, std::size_t step) {
  types::Type type = map.family(family).type;
  for (const types::Scale& scale : map.parts().scales) {
    for (const std::string& name : scale.attributes) {
      type.attributes[name] = scale.values.empty() ? types::Value(static_cast<int>(64 / (step + 1)))
                                                   : scale.values[step % scale.values.size()];
    }
  }
  return type;
}

void plan_with(const types::TypeMap& map) {
  const std::size_t count = map.parts().families.size();
  for (types::FamilyId id = 0; id < count; ++id) {
    FUZZ_REQUIRE(map.coded()[id] ||
                 (map.covers(map.highest(), id) && map.covers(id, map.lowest())));
    FUZZ_REQUIRE(map.classify(to_type(to_caps(map.family(id).type).get())) == id);
  }
  std::vector<types::Pattern> wishes;
  wishes.reserve(kMostWishes);
  for (std::size_t step = 0; step < std::min(count, kMostWishes); ++step)
    wishes.push_back(types::Pattern::of(on_scales(map, count - 1 - step, step + 1)));
  const types::Type source = on_scales(map, map.highest(), 0);
  const types::Tree tree = plan_tree(map, source, wishes);
  FUZZ_REQUIRE(tree.cost >= 0 && tree.ends.size() == wishes.size());
  for (const types::Tree::Vertex& vertex : tree.vertices) to_text(to_caps(vertex.type).get());
  if (const auto bound = least_upper_bound(map, wishes)) to_caps(*bound);
  std::vector<types::Want> wants(1);
  for (const types::Pattern& wish : wishes) wants.push_back({wish});
  const auto mode = types::ModeChoice(map, std::vector{types::Pattern::of(source)}, wants).best();
  FUZZ_REQUIRE(!mode || mode->lacks.size() == wants.size());
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> texts;
  for (const char* name :
       {"/audio.toml", "/sensor.toml", "/text.toml", "/video.toml", "/gl.toml", "/dmabuf.toml"})
    texts.push_back(load_map(TYPEMAP_DIR + std::string(name))->text);
  return texts;
}

bool feed(std::string_view bytes) {
  tolerate_old_caps();
  MapPtr map;
  try {
    map = parse_map(std::string(bytes), [](const std::string& name) {
      static const MapPtr video = load_map(TYPEMAP_DIR "/video.toml");
      if (name != "video") throw std::runtime_error("there is no such map");
      return video;
    });
  } catch (const types::MapError& error) {
    FUZZ_REQUIRE(error.line >= 1 && error.line <= std::ranges::count(bytes, '\n') + 2);
    FUZZ_REQUIRE(*error.what() != '\0' && g_utf8_validate(error.what(), -1, nullptr));
    return false;
  }
  plan_with(*map);
  return true;
}

}  // namespace jit::fuzz
