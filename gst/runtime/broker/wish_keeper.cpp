// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/wish_keeper.hpp"

#include <utility>

namespace jit {

void WishKeeper::reset() {
  const std::scoped_lock lock(mutex_);
  wish_.reset();
  pinned_.reset();
}

void WishKeeper::set_limit(CapsPtr caps) {
  const std::scoped_lock lock(mutex_);
  limit_.swap(caps);
}

CapsPtr WishKeeper::limit() const {
  const std::scoped_lock lock(mutex_);
  return share(limit_);
}

void WishKeeper::pin(CapsPtr caps, bool settled) {
  const std::scoped_lock lock(mutex_);
  pinned_.swap(caps);
  settled_ = settled;
}

void WishKeeper::ask() {
  CapsPtr wished(gst_pad_peer_query_caps(pad_, nullptr));
  const auto narrow = [&](const CapsPtr& to) {
    wished.reset(gst_caps_intersect_full(to.get(), wished.get(), GST_CAPS_INTERSECT_FIRST));
  };
  const std::scoped_lock lock(mutex_);
  if (limit_) narrow(limit_);
  const bool pins = pinned_ && gst_caps_can_intersect(pinned_.get(), wished.get());
  if (pins) narrow(pinned_);
  const bool settled = pins && settled_;
  if (!wish_ || wish_->settled != settled ||
      !gst_caps_is_strictly_equal(wish_->caps.get(), wished.get()))
    wish_ = std::make_shared<ConsumerWish>(name_, std::move(wished), nullptr, settled);
}

bool WishKeeper::keep_appearance() {
  CapsPtr given(gst_pad_get_current_caps(pad_));
  const bool raw_video =
      given && gst_structure_has_name(gst_caps_get_structure(given.get(), 0), "video/x-raw");
  const std::scoped_lock lock(mutex_);
  if (!raw_video || !wish_ || wish_->given) return false;
  wish_ =
      std::make_shared<ConsumerWish>(name_, share(wish_->caps), std::move(given), wish_->settled);
  return true;
}

WishPtr WishKeeper::wish() const {
  const std::scoped_lock lock(mutex_);
  return wish_;
}

}  // namespace jit
