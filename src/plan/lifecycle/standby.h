#pragma once

#include "plan/model/decision.h"

// The rules for a standby: seeding it, keeping it up with its source, and promoting it.
namespace etcdop::plan {

// Starts a new epoch from the source, as a standby.
struct Seeding {
  Decision decision;
  std::string obstacle;  // why it gets no further by itself, if it does not
};
// `scope` is that of the tasks, and `why` is for a person.
Seeding seed_standby(const View& view, int epoch, const std::string& token, const std::string& scope,
                     const std::string& why);
// The same in place of the present epoch.
Seeding reseed(const View& view, const std::string& why);

Decision follow_source(const View& view);  // make it a standby, reseed it, or begin its promotion
Decision note_source(const View& view);    // remember `spec.standby`, which a promotion removes
// `obstacle` says why the rest of the source cannot be had, if that is known.
Decision begin_promotion(const View& view, std::string obstacle);
Decision promote(const View& view);
Decision watch_former_source(const View& view);

void sync_standby_password(const View& view, std::vector<Step>& steps);

std::optional<MirrorOrder> mirror_order(const View& view);
// The worker writes to this pod alone, and would wait minutes for one whose node has gone. Null if none leads.
const Pod* mirror_leader(const View& view);
// Null unless it is about that very order.
const MirrorReport* mirror_report(const View& view);

}  // namespace etcdop::plan
