#pragma once

#include "plan/lifecycle/sources.h"

namespace etcdop::plan {

// What a recovery could lose, and whether the user has agreed to that.
struct Terms {
  api::IncidentStatus status;
  std::string question;  // what a person is asked to decide; empty once the recovery may go ahead
};

// Members on nodes that are cut off may have a quorum among themselves, and clients.
bool is_majority_cut_off(const View& view);

// For a cluster that is beyond repair. While the search is still waiting there is nothing to agree to.
Terms terms_for(const View& view, const Search& search);

}  // namespace etcdop::plan
