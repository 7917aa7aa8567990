#include "plugin/commands/commands.h"

#include <iostream>

namespace etcdop::plugin {

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the manual page",
          .description = "It is in roff, for man.",
          .examples = {"manual | man -l -"},
          .run_offline = [](const Arguments&) -> Result<> {
            std::cout << manual_page();
            return {};
          }};
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      status_command(),  plan_command(),     doctor_command(),  backup_command(),      backups_command(),
      restore_command(), recover_command(),  history_command(), diff_command(),        promote_command(),
      clone_command(),   snapshot_command(), defrag_command(),  move_leader_command(), restart_command(),
      ctl_command(),     images_command(),   report_command(),  completion_command(),  manual_command()};
  return all;
}

}  // namespace etcdop::plugin
