// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/tool/types_command.hpp"

#include <algorithm>
#include <span>

#include "gst/runtime/broker/negotiator.hpp"
#include "gst/runtime/broker/routing.hpp"
#include "gst/runtime/description.hpp"
#include "gst/tool/usage.hpp"

namespace jit::tool {
namespace {

using Words = std::span<const std::string>;
using types::FamilyId;

// Loading only looks the elements up. This builds them, which also tries their properties.
bool check(const std::string& name) try {
  const MapPtr map = load_map(name);
  std::string notes;
  for (const types::Transform& transform : map->parts().transforms) {
    const std::string place = name + ":" + std::to_string(transform.line) + ": ";
    if (!transform.available)
      notes += place + "\"" + transform.element + "\" is left out, as it is not installed\n";
    if (!transform.available || transform.element.empty()) continue;
    Description description("transform", Description::Role::kFilter);
    description.set(transform.element.c_str());
    if (!description.build()) throw LoadError(place + description.cause());
  }
  g_print("%s%s: %zu types from %s down to %s, %zu scales, %zu transforms\n", notes.c_str(),
          name.c_str(), map->parts().families.size(), map->family(map->highest()).name.c_str(),
          map->family(map->lowest()).name.c_str(), map->parts().scales.size(),
          map->parts().transforms.size());
  return true;
} catch (const LoadError& error) {
  g_printerr("%s\n", error.what());
  return false;
}

std::string dot_text(const std::string& text) {
  std::string quoted = "\"";
  for (const char each : text) {
    if (each == '"' || each == '\\') quoted += '\\';
    quoted += each == '&' ? std::string("&amp;") : std::string(1, each);
  }
  return quoted + "\"";
}

// Only the edges that give the order are drawn, with better types above.
void draw(const types::TypeMap& map) {
  const auto& [families, scales, transforms, edges, adjustments] = map.parts();
  std::string caption;
  for (const types::Scale& scale : scales)
    caption += (caption.empty() ? "scales: " : ", ") + scale.name;
  g_print("digraph typemap {\n  label=%s;\n  node [shape=box];\n", dot_text(caption).c_str());
  for (FamilyId id = 0; id < families.size(); ++id) {
    g_print("  t%zu [label=%s];\n", id,
            dot_text(families[id].name + "\n" + to_text(to_caps(families[id].type).get())).c_str());
  }
  for (const types::Edge& edge : edges) {
    if (!edge.kinship) continue;
    const types::Transform& transform = transforms[edge.transform];
    const bool upward = edge.kinship == types::Kinship::kParent;
    const bool sibling = edge.kinship == types::Kinship::kSibling;
    g_print("  t%zu -> t%zu [label=%s%s%s];\n", upward ? edge.to : edge.from,
            upward ? edge.from : edge.to, dot_text(transform.element + transform.function).c_str(),
            upward ? ", dir=back" : "", sibling ? ", style=dashed" : "");
    if (sibling) g_print("  { rank=same; t%zu; t%zu; }\n", edge.from, edge.to);
  }
  g_print("}\n");
}

CapsPtr parse_caps(const std::string& text) {
  CapsPtr caps(gst_caps_from_string(text.c_str()));
  if (!caps) throw UsageError("These are not caps: " + text + "\n");
  return caps;
}

bool explain(Words words) {
  std::string first_map;
  CapsPtr offers(gst_caps_new_any());
  auto wishes = std::make_shared<std::vector<WishPtr>>();
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool has_value = word + 1 != words.end();
    if (*word == "--map" && has_value) {
      first_map = *++word;
    } else if (*word == "--source" && has_value) {
      offers = parse_caps(*++word);
    } else if (word->starts_with('-')) {
      throw UsageError("Unknown option, or one without its value: " + *word + "\n");
    } else {
      wishes->push_back(std::make_shared<ConsumerWish>("src_" + std::to_string(wishes->size()),
                                                       parse_caps(*word)));
    }
  }
  if (wishes->empty()) throw UsageError("");

  const BrokerMaps maps{Catalog(first_map), nullptr};
  const CapsPtr bound = maps.least_upper_bound(wishes);
  g_print("least upper bound: %s\n", bound ? to_text(bound.get()).c_str() : "none");
  CapsPtr source = maps.choose(offers, wishes);
  if (!source) source = std::move(offers);
  if (gst_caps_get_size(source.get()) == 0) return !gst_caps_is_empty(source.get());
  source.reset(gst_caps_fixate(source.release()));
  Routing routing(maps.catalog.map_of(to_type(source.get())), share(source), nullptr);
  g_print("%s", routing.describe(wishes).c_str());
  return std::ranges::all_of(
      *wishes, [&](const WishPtr& wish) { return routing.route(wish, wishes)->refusal.empty(); });
}

}  // namespace

int run_types(const std::vector<std::string>& words) {
  if (words.size() < 2) throw UsageError("");
  const Words rest = Words(words).subspan(1);
  if (words[0] == "check") return std::ranges::count_if(rest, check) == std::ssize(rest) ? 0 : 1;
  if (words[0] == "explain") return explain(rest) ? 0 : 1;
  if (words[0] != "dot" || rest.size() != 1) throw UsageError("");
  draw(*load_map(rest[0]));
  return 0;
}

}  // namespace jit::tool
