#pragma once

// How a worker takes tasks from the operator. Its standard input is a socket, where no other process can see their
// credentials. The end of that input means stop, so a worker never outlives the operator.
namespace etcdop::backup {

[[noreturn]] void serve_one_task();
// Each comes with a socket of its own. With `ambient`, they use the operator's own cloud identity.
[[noreturn]] void serve_many_tasks(bool ambient);

}  // namespace etcdop::backup
