// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Each benchmark prints its figures beside a stock peer's from the same run, and returns whether
// the project's claims about them hold. One that only gives figures returns true.

#include <string>
#include <vector>

namespace jit::test {

bool compare_recipes();
bool compare_hops();
bool compare_directory();
bool compare_memory();
bool compare_joins();
bool compare_with_paper();
bool compare_fanout();
bool compare_decoding();
bool compare_batches();
bool compare_farm();
bool compare_adaptation();
bool compare_scaling();
bool compare_crowds();
bool compare_scheduling();
bool compare_replicas();
bool compare_distributed();
bool compare_transport();
bool compare_sharing();
bool compare_tracing();

double median(std::vector<double> values);
/// The greater, or NaN if either is, so that a run with no results fails its claim.
double worse(double first, double second);
double heap_kib();

/// Prints the claim and whether it holds.
bool at_most(const std::string& what, double value, double limit);
bool at_least(const std::string& what, double value, double limit);

}  // namespace jit::test
