// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/author.hpp"

#include <gst/gst.h>

#include "gst/base/handles.hpp"
#include "tests/stress/encoder.hpp"

namespace jit::stress {
namespace {

constexpr unsigned kDeepest = 2;
constexpr const char* kUri = " uri=jit:///stress";

bool has_links() {
  return ObjectPtr<GstElementFactory>(gst_element_factory_find("brokersink")) != nullptr;
}

std::string quoted(const std::string& text) { return '"' + text + '"'; }

// The operands of + are evaluated in any order, and a seed must mean the same to every compiler.
std::string chain(std::initializer_list<std::string> parts) {
  std::string whole;
  for (const std::string& part : parts) whole += part;
  return whole;
}

}  // namespace

Author::Author(Dice dice)
    : dice_(dice),
      options_(dice.fork().fork()),
      medium_(dice_.pick({Medium::kVideo, Medium::kVideo, Medium::kVideo, Medium::kVideo,
                          Medium::kVideo, Medium::kCoded, Medium::kSound, Medium::kSound})),
      live_in_eight_(dice_.pick({0U, 4U, 8U, 8U})) {
  if (medium_ == Medium::kVideo && options_.one_in(3)) medium_ = Medium::kH264;
}

std::vector<std::string> Author::pipelines() {
  if (!dice_.one_in(5) || !has_links()) return {chain({head(0), stages(), tail(0)})};
  std::vector<std::string> all{
      chain({head(1), stages(), " ! brokersink", kUri, pool(), history()})};
  for (unsigned left = 1 + dice_.below(2); left > 0; --left)
    all.push_back(chain({"brokersrc", kUri, pool(), wishes(), stages(), tail(1)}));
  return all;
}

std::string Author::input(unsigned depth) {
  return chain({head(depth), stages(), " ! identity name=", kPlug});
}

std::string Author::consumer(unsigned depth) {
  return chain({"identity name=", kPlug, wishes(), stages(), tail(depth)});
}

std::string Author::named(const char* factory, const char* role) {
  return chain({factory, " name=", role, std::to_string(names_++)});
}

std::string Author::pool() { return dice_.pick({"", "", "", " pool=cpu", " pool=one workers=1"}); }

std::string Author::history() { return options_.pick({"", " history=1", " history=40000000"}); }

bool Author::records() { return options_.one_in(3); }

// Some consumers of H.264 want pictures even when all else is calm.
std::string Author::wishes() {
  return chain({" ! ", named("capsfilter", kWish),
                medium_ == Medium::kH264 && options_.one_in(2) ? " ! video/x-raw" : ""});
}

std::string Author::camera() {
  const bool live = dice_.below(8) < live_in_eight_;
  std::string text = medium_ == Medium::kSound ? named("audiotestsrc samplesperbuffer=16", kCamera)
                                               : named("videotestsrc pattern=black", kCamera);
  text += live ? " is-live=true" : " ! identity sleep-time=" + std::to_string(kReadingMicroseconds);
  text += " ! " + named("capsfilter caps-change-mode=delayed", kMode) + " caps=" + usual_mode();
  if (medium_ == Medium::kH264) text += chain({" ! ", kEncoder, " ! ", named("identity", kWork)});
  // Coded video that no broker decodes.
  if (medium_ == Medium::kCoded) text += " ! capssetter join=false replace=true caps=video/x-vp8";
  return text;
}

std::string Author::wrapped() {
  // Stock audio filters assert when they clip a buffer by all its samples.
  return medium_ == Medium::kVideo && dice_.one_in(3)
             ? "videoconvert"
             : dice_.pick({"identity", "identity sleep-time=2000"});
}

std::string Author::mixer() {
  if (medium_ == Medium::kCoded || medium_ == Medium::kH264 || !dice_.one_in(3)) return "";
  return medium_ == Medium::kSound ? "audiomixer" : "compositor";
}

std::string Author::join(const std::string& name) {
  const std::string element = mixer();
  return "jitfuse name=" + name + pool() + (element.empty() ? "" : " element=" + element);
}

std::string Author::head(unsigned depth) {
  switch (dice_.below(depth == 0 ? 7 : 4 + (depth < kDeepest ? 1 : 0))) {
    case 0:
      return camera();
    case 1:
      return chain({"jitsrc source=", quoted(camera()), pool()});
    case 2:
    case 3:
      return chain({camera(), " ! jitsrc", pool()});
    case 4:
      return dice_.one_in(2) ? diamond() : join("join" + std::to_string(names_++));
    default:
      return join("join" + std::to_string(names_++));
  }
}

std::string Author::diamond() {
  const std::string number = std::to_string(names_++);
  const bool broker = dice_.one_in(2);
  std::string text =
      chain({head(kDeepest), broker ? " ! typebroker" + pool() : " ! tee", " name=fork", number});
  for (int branch = 0; branch < 2; ++branch) {
    text +=
        chain({" fork", number, broker ? "." : ". ! jitfilter", stages(), " ! join", number, "."});
  }
  return text + " " + join("join" + number);
}

// Nothing, or a stage whose work is done beside the stream.
std::string Author::detector() {
  if (medium_ != Medium::kVideo || options_.one_in(3)) return "";
  const std::string work = options_.pick({"identity", "identity sleep-time=2000"});
  if (options_.one_in(2) || !has_links()) {
    return chain({" ! jitattach element=", quoted(work),
                  " mode=", options_.pick({"latest", "delayed", "matched"})});
  }
  const std::string name = "call" + std::to_string(names_++);
  const std::string service = chain({" service=", options_.pick({"", "jit:///"}), name});
  return chain({" ! jitcall name=", name, service, " reply=", options_.pick({"results", "frame"}),
                " jitserve", service, " element=", quoted(work), " ", name, "."});
}

std::string Author::stages() {
  std::string text;
  for (unsigned left = dice_.below(3); left > 0; --left) {
    switch (dice_.below(6)) {
      case 0:
        text += " ! queue";
        break;
      case 1:
        text += chain({" ! jitfilter element=", quoted(wrapped()), pool()});
        break;
      case 2:
        text += chain({" ! jitfilter element=", quoted(wrapped()),
                       " replicas=", dice_.pick({"2", "3"}), pool()});
        break;
      case 3:
        text += detector();
        break;
      default:
        text += " ! jitfilter" + pool();
    }
    if (dice_.one_in(2)) {
      text += chain(
          {" ! ", named("identity", kWork), " sleep-time=", dice_.pick({"0", "1000", "4000"})});
    }
  }
  return text;
}

std::string Author::tail(unsigned depth) {
  if (depth < kDeepest && dice_.one_in(depth == 0 ? 2 : 6))
    return chain({" ! typebroker", pool(), history()});
  return chain({" ! ", named("fakesink", kScreen), dice_.one_in(4) ? " sync=true qos=true" : "",
                dice_.one_in(3) ? " async=false" : ""});
}

std::string Author::usual_mode() const {
  return medium_ == Medium::kSound
             ? "audio/x-raw,format=S16LE,layout=interleaved,rate=8000,channels=1"
             : "video/x-raw,format=I420,width=32,height=24,framerate=500/1";
}

std::string Author::mode(Dice& dice) const {
  if (medium_ == Medium::kSound) {
    return chain({"audio/x-raw,layout=interleaved,format=", dice.pick({"S16LE", "F32LE"}),
                  ",rate=", dice.pick({"8000", "16000", "[8000,16000]"}),
                  ",channels=", dice.pick({"1", "2", "[1,2]"})});
  }
  return chain(
      {"video/x-raw,format=", dice.pick({"I420", "RGB", "YUY2", "{I420,NV12,GRAY8}"}),
       dice.pick({",width=32,height=24", ",width=17,height=19", ",width=[16,64],height=[16,48]"}),
       ",framerate=", dice.pick({"500/1", "300/1", "100/1", "[100/1,500/1]"})});
}

std::string Author::wish(Dice& dice) const {
  if (medium_ == Medium::kCoded || dice.one_in(4)) return "ANY";
  if (medium_ == Medium::kH264 && dice.one_in(4))
    return dice.pick({"video/x-h264,stream-format=avc", "video/x-raw,framerate=50/1"});
  if (dice.one_in(6)) return medium_ == Medium::kSound ? "audio/x-mulaw" : "image/jpeg";
  if (medium_ == Medium::kSound) {
    return chain({"audio/x-raw", dice.pick({"", ",format=S16LE", ",format=F32LE"}),
                  dice.pick({"", ",rate=8000", ",rate=11025"}), dice.pick({"", ",channels=2"})});
  }
  return chain({"video/x-raw", dice.pick({"", ",format=I420", ",format=RGB", ",format=GRAY8"}),
                dice.pick({"", ",width=16", ",width=9,height=7", ",width=48,height=48"}),
                dice.pick({"", "", ",framerate=100/1", ",framerate=1000/1"})});
}

}  // namespace jit::stress
