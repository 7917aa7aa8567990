#pragma once

#include "api/reader.h"
#include "plugin/session.h"

// What `backup` and `restore` share: naming a store, and seeing an EtcdBackup or an EtcdRestore through.
namespace etcdop::plugin {

std::vector<Flag> store_flags();
// Those that describe a store mean nothing without its URL.
Result<> check_store_flags(const Arguments& arguments, bool has_url);
// `storageType` and its block, for a URL such as s3://bucket/key.
Result<Json> storage_fields(const Arguments& arguments, const std::string& url);

// "<stem>-20260227-130509"
std::string dated_name(const std::string& stem);
Result<> check(const api::Findings& findings);

// Creates the object, and returns it once it has succeeded. With --no-wait it prints the object instead of waiting.
// Unsupported means that the operator or the store is not set up for it.
Result<Json> carry_out(const Session& session, kube::Resource resource, const std::string& kind,
                       const std::string& name, const Json& spec);

}  // namespace etcdop::plugin
