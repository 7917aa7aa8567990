#pragma once

#include "base/json_fwd.h"
#include "plugin/command.h"

namespace etcdop::plugin {

Command status_command();
Command plan_command();
Command doctor_command();
Command backup_command();
Command backups_command();
Command restore_command();
Command recover_command();
Command history_command();
Command diff_command();
Command promote_command();
Command clone_command();
Command snapshot_command();
Command defrag_command();
Command move_leader_command();
Command restart_command();
Command ctl_command();
Command images_command();
Command report_command();
Command completion_command();
Command manual_command();

// What several of them take.
inline const Operand kClusterOperand{"CLUSTER", Offer::Clusters};
inline const Flag kOutputFlag{"output", "json", "Print JSON instead of text", Offer::Formats, 'o'};
inline const Flag kFilenameFlag{
    "filename", "FILE", "Manifests: a file, a folder, or - for standard input; may be repeated", Offer::Files, 'f'};
inline const Flag kRecursiveFlag{"recursive", "", "Read the folders in a folder too", Offer::Nothing, 'R'};
inline const Flag kYesFlag{"yes", "", "Do not ask", Offer::Nothing, 'y'};
inline const Flag kNoWaitFlag{"no-wait", "", "Return as soon as the operator has been asked"};
inline const Flag kTimeoutFlag{"timeout", "DURATION", "Stop waiting after this long; the operator carries on"};

// {image, source, neededBy} for each image that the manifests need, under the flags of `images`.
Result<Json> images_for(const std::vector<Json>& manifests, const Arguments& arguments);

// Cobra's protocol, which kubectl and our own scripts speak: a candidate a line, then ":" and what the shell should do.
// The last of `words` is the one being typed.
std::string complete(const Words& words);

}  // namespace etcdop::plugin
