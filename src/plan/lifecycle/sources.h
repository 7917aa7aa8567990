#pragma once

#include "plan/model/view.h"

// Finds the least lossy copy to start a new epoch from: a survivor's, a backup, or what this epoch itself began with.
namespace etcdop::plan {

struct Search {
  AsyncTasks tasks;
  std::optional<Copy> rescued;  // the furthest copy of a survivor

  // The rest is filled in only once the cluster is beyond repair.
  std::optional<TaskResult> best;
  std::string waiting;              // for what, while `best` is unproven or something further may turn up
  std::vector<std::string> doubts;  // why better data may exist; only a person may overrule these
};

// For a cluster with an open incident.
Search search_sources(const View& view, bool beyond_repair);
// For a cluster that has yet to start. With no `best` and no `waiting`, its backup holds nothing.
Search search_backup(const View& view);

// Trying again cannot bring the copy back.
bool has_vanished(const Result<TaskResult>* outcome);
// Such as "survivor example-4zq8n7bxkd".
std::string source_name(const View& view, const Copy& copy);

}  // namespace etcdop::plan
