// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/slot.hpp"

#include <gtest/gtest.h>

#include <cctype>
#include <string>

namespace jit {
namespace {

// Streams are written as text, one frame each 100 ms. K: keyframe. H: keyframe with headers.
// D: keyframe after a discontinuity. p: delta. b: delta shown before its keyframe. r: recovery
// point. i: I picture that is no random-access point. C: CRA picture. l: RASL picture. t, u: first
// and second field. e: passenger.
class Slots : public testing::Test {
 protected:
  void offer(const std::string& stream, Skip skip, std::optional<std::size_t> room = {}) {
    for (const char kind : stream) {
      if (kind == 'e') {
        slot.add_passenger(kind);
        continue;
      }
      now += 100ms;
      const Losses losses = slot.offer(kind,
                                       {.arrived = now,
                                        .presentation = now - Time(kind == 'b' ? 1s : 0s),
                                        .bytes = 1,
                                        .delta = std::islower(kind) != 0 && kind < 't',
                                        .recovery = kind == 'r' || kind == 'i',
                                        .last_resort = kind == 'i',
                                        .open_gop = kind == 'C',
                                        .leading = kind == 'l',
                                        .header = kind == 'H',
                                        .discont = kind == 'D',
                                        .second_field = kind == 'u'},
                                       skip, 100ms, room);
      lost.superseded += losses.superseded;
      lost.overflowed += losses.overflowed;
      lost.undecodable += losses.undecodable;
    }
  }

  // A frame that is flagged as discontinuous comes out behind a bar.
  std::string take_all() {
    std::string stream;
    while (slot.head() != nullptr) {
      const auto entry = slot.take();
      if (entry.frame && entry.frame->discont) stream += '|';
      stream += entry.item;
    }
    return stream;
  }

  Slot<char> slot;
  Losses lost;
  Time now;
};

TEST_F(Slots, KeepTheNewestFrameAndEveryPassenger) {
  offer("KeKepe", Skip::kAny);
  EXPECT_EQ(take_all(), "eepe");
  EXPECT_EQ(lost.superseded, 2U);
}

TEST_F(Slots, CarryADiscontinuityOverButAddNone) {
  offer("DKK", Skip::kAny);
  EXPECT_EQ(take_all(), "|K");
  offer("KK", Skip::kAny);
  EXPECT_EQ(take_all(), "K");
}

TEST_F(Slots, SkipCodedFramesOnlyForAKeyframe) {
  offer("Kppppp", Skip::kKeyframe);
  EXPECT_EQ(lost.superseded, 0U);
  offer("Kp", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "Kp");
}

TEST_F(Slots, TakeABurstOfCodedFramesWhole) {
  offer("ppKb", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "ppKb");
}

TEST_F(Slots, SkipTheLeadingFramesOfAnOpenGop) {
  offer("KpppppKbbp", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "Kp");
  EXPECT_EQ(lost.undecodable, 2U);
}

TEST_F(Slots, KeepRaslPicturesOnlyWithTheGopBefore) {
  offer("Cllp", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "Cp");
  offer("Cllp", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "Cllp");
  offer("pppppCllp", Skip::kKeyframe);
  EXPECT_TRUE(slot.head()->frame.value_or(FrameTraits{}).needs_fresh_decoder);
  EXPECT_EQ(take_all(), "Cp");
}

TEST_F(Slots, KeepHeadersUntilNewOnesCome) {
  offer("HpppppK", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "HK");
  offer("HpppppH", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "H");
}

TEST_F(Slots, ResumeAtAKeyframeAfterOverflow) {
  offer("K" + std::string(25, 'p'), Skip::kNever);
  EXPECT_EQ(take_all(), "K" + std::string(20, 'p'));
  offer("ppKp", Skip::kNever);
  EXPECT_EQ(take_all(), "|Kp");
  EXPECT_EQ(lost.overflowed, 1U);
  EXPECT_EQ(lost.undecodable, 6U);
}

TEST_F(Slots, ResumeAtARecoveryPointOnlyAsALastResort) {
  offer("K" + std::string(21, 'p'), Skip::kKeyframe);
  take_all();
  offer(std::string(100, 'r'), Skip::kKeyframe);
  EXPECT_EQ(take_all(), "");
  offer("prp", Skip::kKeyframe);
  EXPECT_EQ(take_all(), "|rp");
}

TEST_F(Slots, JoinAStreamWhereADecoderCanStart) {
  const auto joined = [this](const std::string& stream, Skip skip = Skip::kKeyframe) {
    slot.join_stream(now);
    offer(stream, skip);
    return take_all();
  };
  EXPECT_EQ(joined("ppKp"), "Kp");
  EXPECT_EQ(lost.undecodable, 2U);
  EXPECT_EQ(joined("prp"), "rp");
  EXPECT_EQ(joined("pipKp"), "Kp");
  EXPECT_EQ(joined(std::string(102, 'p')), "pp");
  EXPECT_EQ(joined("ppK", Skip::kNever), "ppK");
}

TEST_F(Slots, SkipFieldsInPairs) {
  offer("ututu", Skip::kAny);
  EXPECT_EQ(take_all(), "tu");
  offer("t", Skip::kAny);
  EXPECT_EQ(take_all(), "t");
  offer("utut", Skip::kAny);
  EXPECT_EQ(take_all(), "ut");
  offer("ut", Skip::kAny);
  slot.skip_all();
  offer("u", Skip::kAny);
  EXPECT_EQ(take_all(), "u");
}

TEST_F(Slots, KeepARecordersFramesForAsLongAsThereIsRoom) {
  for (const Skip skip : {Skip::kAny, Skip::kKeyframe, Skip::kNever}) {
    slot = {};
    offer(std::string(150, 'K'), skip, 100);
    EXPECT_EQ(take_all(), std::string(100, 'K'));
  }
}

TEST_F(Slots, ThinABacklogButKeepItsNewestFrame) {
  offer("KKeDp", Skip::kAny, 100);
  EXPECT_EQ(slot.skip_before(now - 150ms), 2U);
  EXPECT_EQ(slot.skip_before(now + 1s), 1U);
  EXPECT_EQ(take_all(), "ep");
}

TEST_F(Slots, AreBoundedInBytes) {
  const FrameTraits large{.arrived = now, .presentation = {}, .bytes = Slot<char>::kMostBytes / 2};
  for (int i = 0; i < 5; ++i) slot.offer('K', large, Skip::kNever, 0ms);
  EXPECT_EQ(take_all(), "KK");
}

}  // namespace
}  // namespace jit
