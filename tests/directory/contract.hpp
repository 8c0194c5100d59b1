// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <ostream>

#include "tests/directory/fixture.hpp"

namespace jit::test {

/// An empty directory of one kind.
struct Site {
  std::string where;
  std::string group;
  std::shared_ptr<void> servers;
};

struct Kind {
  const char* name;
  /// With `expires_soon`, a dead publisher's entry need not last as long as it would.
  Site (*make)(bool expires_soon);

  friend std::ostream& operator<<(std::ostream& out, const Kind& kind) { return out << kind.name; }
};

/// What every kind of directory promises.
class Contract : public DirectoryTest, public testing::WithParamInterface<Kind> {
 protected:
  /// Each is as another process would have it.
  std::shared_ptr<Directory> open(bool expires_soon = false) {
    if (!std::exchange(is_made_, true)) site_ = GetParam().make(expires_soon);
    return Directory::open(site_.where, site_.group);
  }

  Site site_;
  bool is_made_ = false;
};

}  // namespace jit::test
