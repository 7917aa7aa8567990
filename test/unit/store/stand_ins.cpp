#include "unit/store/stand_ins.h"

#include <httplib.h>

#include "base/json.h"
#include "store/store.h"

namespace etcdop::store {

using httplib::Request;
using httplib::Response;

constexpr std::size_t kPageSize = 3;

struct Stored {
  std::string bytes;
  Labels labels;
};
using Bucket = std::map<std::string, Stored>;

struct Upload {
  std::string bucket;
  std::string key;
  Stored object;
  std::map<int, std::string> parts;  // by number, since OSS gets several at once and in any order
};

struct State {
  std::map<std::string, Bucket> buckets;
  std::map<std::string, Upload> uploads;

  std::string start(Upload upload) {
    std::string id = std::to_string(uploads.size());
    uploads[id] = std::move(upload);
    return id;
  }
  const Stored& finish(const Upload& upload) { return buckets[upload.bucket][upload.key] = upload.object; }
};

namespace {

// The keys of one page, and the token for the next if there is one.
std::pair<std::vector<std::string>, std::string> page_of(const Bucket& bucket, const std::string& prefix,
                                                         const std::string& token) {
  std::vector<std::string> keys;
  for (const auto& [key, object] : bucket) {
    if (!key.starts_with(prefix) || key < token) continue;
    if (keys.size() == kPageSize) return {keys, key};
    keys.push_back(key);
  }
  return {keys, ""};
}

void gcs_error(Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(to_text({{"error", {{"code", status}, {"message", message}}}}), "application/json");
}

Json gcs_resource(const std::string& key, const Stored& object) {
  return {
      {"name", key}, {"generation", "1"}, {"size", std::to_string(object.bytes.size())}, {"metadata", object.labels}};
}

// Chunks but the last are multiples of 256 KiB, and the one that names the total size completes the upload.
void gcs_continue_upload(State& state, const Request& request, Response& response) {
  Upload& upload = state.uploads.at(request.get_param_value("upload_id"));
  if (request.method == "DELETE") return gcs_error(response, 499, "cancelled");
  upload.object.bytes += request.body;
  const std::string size = std::to_string(upload.object.bytes.size());
  if (request.get_header_value("Content-Range").ends_with("/" + size))
    return response.set_content(to_text(gcs_resource(upload.key, state.finish(upload))), "application/json");
  if (request.body.size() % (256 << 10) != 0) return gcs_error(response, 400, "not a multiple of 256 KiB");
  response.status = 308;
  response.set_header("Range", "bytes=0-" + std::to_string(upload.object.bytes.size() - 1));
}

void serve_gcs(State& state, const Request& request, Response& response) {
  const auto answer = [&](const Json& json) { response.set_content(to_text(json), "application/json"); };
  if (request.has_param("upload_id")) return gcs_continue_upload(state, request, response);
  if (request.get_header_value("Authorization") != "Bearer right")
    return gcs_error(response, 401, "Invalid Credentials");
  const Json body = parse_json(request.body).value_or(Json());
  if (request.path == "/storage/v1/b") {
    if (!state.buckets.try_emplace(string_at(body, {"name"})).second)
      return gcs_error(response, 409, "You already own it.");
    return answer(body);
  }
  std::smatch parts;
  std::regex_match(request.path, parts, std::regex("(?:/upload)?/storage/v1/b/([^/]+)/o/?(.*)"));
  if (!state.buckets.contains(parts[1])) return gcs_error(response, 404, "The specified bucket does not exist.");
  Bucket& bucket = state.buckets[parts[1]];
  const std::string key = parts[2];
  if (request.get_param_value("uploadType") == "resumable") {
    const std::string name = request.has_param("name") ? request.get_param_value("name") : string_at(body, {"name"});
    const std::string id = state.start({parts[1], name, {"", string_map_at(body, {"metadata"})}});
    return response.set_header("Location",
                               "http://" + request.get_header_value("Host") + request.path + "?upload_id=" + id);
  }
  if (key.empty()) {
    const auto [keys, next] = page_of(bucket, request.get_param_value("prefix"), request.get_param_value("pageToken"));
    Json page = next.empty() ? Json::object() : Json{{"nextPageToken", next}};
    for (const std::string& name : keys) page["items"].push_back(gcs_resource(name, bucket[name]));
    return answer(page);
  }
  if (!bucket.contains(key)) return gcs_error(response, 404, "No such object: " + key);
  if (request.method == "DELETE") {
    bucket.erase(key);
    response.status = 204;
  } else if (request.get_param_value("alt") == "media") {
    response.set_content(bucket[key].bytes, "application/octet-stream");
  } else {
    answer(gcs_resource(key, bucket[key]));
  }
}

std::string element(const std::string& name, const std::string& content) {
  return "<" + name + ">" + content + "</" + name + ">";
}

void oss_error(Response& response, int status, const std::string& code) {
  response.status = status;
  response.set_content(element("Error", element("Code", code) + element("Message", code)), "application/xml");
}

void oss_list(Bucket& bucket, const Request& request, Response& response) {
  const auto [keys, next] =
      page_of(bucket, request.get_param_value("prefix"), request.get_param_value("continuation-token"));
  std::string page = element("IsTruncated", next.empty() ? "false" : "true") + element("NextContinuationToken", next);
  for (const std::string& key : keys)
    page += element("Contents", element("Key", key) + element("Size", std::to_string(bucket[key].bytes.size())));
  response.set_content(element("ListBucketResult", page), "application/xml");
}

void oss_get(const Stored& object, const Request& request, Response& response) {
  // A range that reaches past the end is ignored, and the whole object is sent.
  if (!request.ranges.empty() && request.ranges[0].second >= std::ssize(object.bytes))
    const_cast<Request&>(request).ranges.clear();
  for (const auto& [name, value] : object.labels) response.set_header("x-amz-meta-" + name, value);
  response.set_content(object.bytes, "application/octet-stream");
}

// OSS takes a bucket only in the host name, and no body in the aws-chunked encoding.
void serve_oss(State& state, const Request& request, Response& response) {
  const std::string host = request.get_header_value("Host");
  if (!host.contains(".localhost")) return oss_error(response, 403, "SecondLevelDomainForbidden");
  if (!request.get_header_value("Authorization").contains("Credential=right/"))
    return oss_error(response, 403, "InvalidAccessKeyId");
  if (request.get_header_value("x-amz-content-sha256").starts_with("STREAMING"))
    return oss_error(response, 400, "InvalidArgument");
  const std::string name = host.substr(0, host.find('.'));
  const std::string key = request.path.substr(1);
  if (key.empty() && request.method == "PUT") return void(state.buckets[name]);
  if (!state.buckets.contains(name)) return oss_error(response, 404, "NoSuchBucket");
  Bucket& bucket = state.buckets[name];
  if (key.empty()) return oss_list(bucket, request, response);

  Stored sent{request.body};
  for (const auto& [header, value] : request.headers)
    if (header.starts_with("x-amz-meta-")) sent.labels[header.substr(11)] = value;
  response.set_header("ETag", "\"D41D8CD9\"");
  if (request.has_param("uploads")) {
    const std::string id = element("UploadId", state.start({name, key, sent}));
    response.set_content(element("InitiateMultipartUploadResult", id), "application/xml");
  } else if (request.has_param("uploadId")) {
    Upload& upload = state.uploads.at(request.get_param_value("uploadId"));
    if (request.method == "PUT") upload.parts[std::stoi(request.get_param_value("partNumber"))] = request.body;
    if (request.method != "POST") return;
    for (const auto& [number, part] : upload.parts) upload.object.bytes += part;
    state.finish(upload);
    response.set_content(element("CompleteMultipartUploadResult", element("Key", key)), "application/xml");
  } else if (request.method == "PUT") {
    bucket[key] = sent;
  } else if (request.method == "DELETE") {
    bucket.erase(key);
    response.status = 204;
  } else if (bucket.contains(key) && key.starts_with("archived/") && request.method == "GET") {
    oss_error(response, 403, "InvalidObjectState");
  } else if (bucket.contains(key)) {
    oss_get(bucket[key], request, response);
  } else {
    oss_error(response, 404, "NoSuchKey");
  }
}

}  // namespace

struct StandIn::Server {
  std::mutex mutex;
  State state;
  httplib::Server http;
  int port = 0;
  std::jthread thread;
};

StandIn::StandIn(Provider provider) : provider_(provider), server_(std::make_unique<Server>()) {
  const auto serve = [this](const Request& request, Response& response) {
    const std::scoped_lock lock(server_->mutex);
    (provider_ == Provider::Gcs ? serve_gcs : serve_oss)(server_->state, request, response);
  };
  server_->http.Get(".*", serve).Put(".*", serve).Post(".*", serve).Delete(".*", serve);
  server_->http.set_keep_alive_max_count(1);  // stopping would wait for idle connections
  server_->port = server_->http.bind_to_any_port("127.0.0.1");
  server_->thread = std::jthread([this] { server_->http.listen_after_bind(); });
  server_->http.wait_until_ready();
}

StandIn::~StandIn() { server_->http.stop(); }

Config StandIn::config(const std::string& bucket, bool right_key) const {
  const std::string key = right_key ? "right" : "wrong";
  // libcurl takes any name under localhost for loopback.
  return {.provider = provider_,
          .bucket = bucket,
          .endpoint = "http://localhost:" + std::to_string(server_->port),
          .secret = {{"access-token", key}, {"project", "test"}, {"accessKeyID", key}, {"accessKeySecret", "secret"}}};
}

struct Proxy::Server {
  std::mutex mutex;
  std::string last_request;
  httplib::Server http;
  int port = http.bind_to_any_port("127.0.0.1");
  std::jthread thread;
};

Proxy::Proxy() : server_(std::make_unique<Server>()) {
  server_->http.set_keep_alive_max_count(1).set_pre_routing_handler([this](const Request& request, Response& response) {
    const std::scoped_lock lock(server_->mutex);
    server_->last_request = request.method + " " + request.target;
    response.status = 403;
    return httplib::Server::HandlerResponse::Handled;
  });
  server_->thread = std::jthread([this] { server_->http.listen_after_bind(); });
  server_->http.wait_until_ready();
}

Proxy::~Proxy() { server_->http.stop(); }

std::string Proxy::url() const { return "http://127.0.0.1:" + std::to_string(server_->port); }

std::string Proxy::last_request() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->last_request;
}

}  // namespace etcdop::store
