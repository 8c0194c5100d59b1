// SPDX-License-Identifier: LGPL-2.1-or-later

#include <utility>

#include "gst/base/text.hpp"
#include "gst/runtime/broker/broker_maps.hpp"
#include "gst/runtime/broker/routing.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/tool/json.hpp"
#include "gst/tool/options.hpp"

namespace jit::tool {
namespace {

using types::FamilyId;

// Loading only looks the elements up. This builds them, which also tries their properties.
Json examine(const std::string& name) try {
  const MapPtr map = load_map(name);
  Json missing = Json::array();
  for (const types::Transform& transform : map->parts().transforms) {
    if (!transform.available)
      missing.push_back({{"element", transform.element}, {"line", transform.line}});
    if (!transform.available || transform.element.empty()) continue;
    Description description("transform", Description::Role::kFilter);
    description.set(transform.element.c_str());
    if (!description.build())
      throw LoadError(name + ":" + std::to_string(transform.line) + ": " + description.cause());
  }
  return {{"map", name},
          {"error", nullptr},
          {"types", map->parts().families.size()},
          {"highest", map->family(map->highest()).name},
          {"lowest", map->family(map->lowest()).name},
          {"scales", map->parts().scales.size()},
          {"transforms", map->parts().transforms.size()},
          {"not_installed", std::move(missing)}};
} catch (const LoadError& error) {
  return {{"map", name}, {"error", error.what()}};
}

void print_verdict(const Json& map) {
  const auto text = [](const Json& object, const char* key) {
    return object[key].get_ref<const std::string&>().c_str();
  };
  if (!map["error"].is_null()) {
    g_printerr("%s\n", text(map, "error"));
    return;
  }
  for (const Json& each : map["not_installed"]) {
    g_print("%s:%zu: \"%s\" is left out, as it is not installed\n", text(map, "map"),
            each["line"].get<std::size_t>(), text(each, "element"));
  }
  g_print("%s: %zu types from %s down to %s, %zu scales, %zu transforms\n", text(map, "map"),
          map["types"].get<std::size_t>(), text(map, "highest"), text(map, "lowest"),
          map["scales"].get<std::size_t>(), map["transforms"].get<std::size_t>());
}

bool check(const Words& words) {
  const Options options(words, {"json"}, {});
  const bool json = options.has("json");
  Json maps = Json::array();
  bool sound = true;
  for (const std::string& name : options.operands()) {
    maps.push_back(examine(name));
    sound = sound && maps.back()["error"].is_null();
    if (!json) print_verdict(maps.back());
  }
  if (maps.empty()) throw UsageError("");
  if (json) g_print("%s", json_text({{"version", kJsonVersion}, {"maps", maps}}).c_str());
  return sound;
}

// Only the edges that give the order are drawn, with better types above.
void draw(const types::TypeMap& map) {
  const auto& [families, scales, transforms, edges, adjustments, memory] = map.parts();
  std::string caption;
  for (const types::Scale& scale : scales)
    caption += (caption.empty() ? "scales: " : ", ") + scale.name;
  g_print("digraph typemap {\n  label=%s;\n  node [shape=box];\n", dot_quoted(caption).c_str());
  for (FamilyId id = 0; id < families.size(); ++id) {
    g_print(
        "  t%zu [label=%s];\n", id,
        dot_quoted(families[id].name + "\n" + to_text(to_caps(families[id].type).get())).c_str());
  }
  for (const types::Edge& edge : edges) {
    if (!edge.kinship) continue;
    const types::Transform& transform = transforms[edge.transform];
    const bool upward = edge.kinship == types::Kinship::kParent;
    const bool sibling = edge.kinship == types::Kinship::kSibling;
    g_print("  t%zu -> t%zu [label=%s%s%s];\n", upward ? edge.to : edge.from,
            upward ? edge.from : edge.to,
            dot_quoted(transform.element + transform.function).c_str(), upward ? ", dir=back" : "",
            sibling ? ", style=dashed" : "");
    if (sibling) g_print("  { rank=same; t%zu; t%zu; }\n", edge.from, edge.to);
  }
  g_print("}\n");
}

CapsPtr parse_caps(const std::string& text) {
  CapsPtr caps(gst_caps_from_string(text.c_str()));
  if (!caps) throw UsageError("These are not caps: " + text);
  return caps;
}

// A consumer's last step only makes sure of its caps, and is no part of the tree.
Json route_json(const Route& route) {
  Json steps = Json::array();
  for (auto step = route.end ? route.end->parent : nullptr; step; step = step->parent) {
    steps.insert(steps.begin(),
                 Json{{"transform", step->transform->element + step->transform->function},
                      {"caps", caps_json(step->target.get())}});
  }
  return {{"pad", route.wish->pad},
          {"refusal", json_or_null(route.refusal)},
          {"fps", route.rate ? Json(route.rate_a_second()) : Json()},
          {"steps", std::move(steps)}};
}

bool explain(const Words& words) {
  const Options options(words, {"json"}, {"map", "source"});
  const bool json = options.has("json");
  CapsPtr offers = parse_caps(options.text("source").value_or("ANY"));
  auto wishes = std::make_shared<std::vector<WishPtr>>();
  for (const std::string& caps : options.operands()) {
    wishes->push_back(
        std::make_shared<ConsumerWish>("src_" + std::to_string(wishes->size()), parse_caps(caps)));
  }
  if (wishes->empty()) throw UsageError("");

  const BrokerMaps maps{Catalog(options.text("map").value_or("")), nullptr};
  const CapsPtr bound = maps.least_upper_bound(wishes);
  std::string text = "least upper bound: " + (bound ? to_text(bound.get()) : "none") + "\n";
  Json plan{{"version", kJsonVersion},
            {"least_upper_bound", caps_json(bound.get())},
            {"source", nullptr},
            {"wishes", Json::array()}};
  CapsPtr source = maps.choose(offers, wishes);
  if (!source) source = std::move(offers);
  bool met = !gst_caps_is_empty(source.get());
  if (gst_caps_get_size(source.get()) > 0) {
    source.reset(gst_caps_fixate(source.release()));
    if (const std::string fault = maps.catalog.fault_that_hides(to_type(source.get()));
        !fault.empty())
      throw LoadError(fault);
    Routing routing(maps.catalog.map_of(to_type(source.get())), share(source), nullptr,
                    maps.catalog.faults());
    text += routing.describe(wishes);
    plan["source"] = caps_json(source.get());
    for (const WishPtr& wish : *wishes) {
      const RoutePtr route = routing.route(wish, wishes);
      met = met && route->refusal.empty();
      plan["wishes"].push_back(route_json(*route));
    }
  }
  g_print("%s", (json ? json_text(plan) : text).c_str());
  return met;
}

int run_types(const Words& words) {
  if (words.size() < 2) throw UsageError("");
  const Words rest(words.begin() + 1, words.end());
  if (words[0] == "check") return check(rest) ? 0 : 1;
  if (words[0] == "explain") return explain(rest) ? 0 : 1;
  const Words maps = Options(rest, {}, {}).operands();
  if (words[0] != "dot" || maps.size() != 1) throw UsageError("");
  draw(*load_map(maps[0]));
  return 0;
}

}  // namespace

const Command kTypes{
    "types",
    "usage: gst-jit-1.0 types check [--json] MAP...\n"
    "       gst-jit-1.0 types dot MAP\n"
    "       gst-jit-1.0 types explain [--json] [--map MAP] [--source CAPS] WISH...\n"
    "\n"
    "MAP is a file, or the name of a type map on the search path, such as video. A WISH is the\n"
    "caps of one consumer, and CAPS are the modes that the source offers.\n",
    run_types};

}  // namespace jit::tool
