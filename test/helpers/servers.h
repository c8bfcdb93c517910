#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {

// Serves each connection to a free loopback port on a thread of its own.
class Listener {
 public:
  explicit Listener(const std::function<void(int socket)>& serve)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_.number(), generic, size) != 0 || listen(socket_.number(), 16) != 0 ||
        getsockname(socket_.number(), generic, &size) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    acceptor_ = std::jthread([this, serve] {
      std::vector<std::jthread> connections;
      for (int peer = 0; (peer = accept4(socket_.number(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        connections.emplace_back([serve, peer] { serve(FileDescriptor(peer).number()); });
      }
    });
  }
  ~Listener() { stop(); }

  int port() const { return port_; }
  // From now on, connections are refused.
  void stop() const { shutdown(socket_.number(), SHUT_RDWR); }

 private:
  FileDescriptor socket_;
  int port_ = 0;
  std::jthread acceptor_;
};

struct Page {
  std::string body;
  int status = 200;
  std::string headers;          // each ends in CRLF
  std::size_t cut = SIZE_MAX;   // it sends only so much of the body,
  bool stalls = false;          // and then waits for the client to leave
  std::string required_header;  // or else the status is 401
};

// A page without headers of its own gets an ETag.
class WebServer {
 public:
  void put(const std::string& path, const Page& page) {
    const std::lock_guard lock(mutex_);
    pages_[path] = page;
  }
  std::string url(const std::string& path, const std::string& login = "") const {
    return fmt::format("http://{}127.0.0.1:{}{}", login, listener_.port(), path);
  }
  // "PATH STATUS" for each request since the last call.
  std::vector<std::string> take_log() {
    const std::lock_guard lock(mutex_);
    return std::exchange(log_, {});
  }
  void stop() const { listener_.stop(); }

 private:
  Page answer(const std::string& request) {
    const std::lock_guard lock(mutex_);
    const std::string path(words(request).at(1));
    Page page = pages_.contains(path) ? pages_[path] : Page{"<html>missing</html>", 404};
    const std::string tag = fmt::format("\"{}\"", std::hash<std::string>()(page.body));
    const auto has = [&](const std::string& header) { return request.find(header) != std::string::npos; };
    if (page.headers.empty()) page.headers = "ETag: " + tag + "\r\n";
    const std::string dated = "If-Modified-Since" + page.headers.substr(page.headers.find(':'));
    if (page.status == 200 && (has("If-None-Match: " + tag) || has(dated))) page = {"", 304};
    if (!has(page.required_header)) page = {"", 401};
    log_.push_back(fmt::format("{} {}", path, page.status));
    return page;
  }

  void serve(int socket) {
    std::string request;
    for (char letter = 0; !request.ends_with("\r\n\r\n"); request += letter) {
      if (read(socket, &letter, 1) != 1) return;
    }
    const Page page = answer(request);
    const std::string reply = fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}",
                                          page.status, page.body.size(), page.headers, page.body.substr(0, page.cut));
    send(socket, reply.data(), reply.size(), MSG_NOSIGNAL);
    char ignored = 0;
    if (page.stalls) recv(socket, &ignored, 1, 0);
  }

  std::mutex mutex_;
  std::map<std::string, Page> pages_;
  std::vector<std::string> log_;
  Listener listener_{[this](int socket) { serve(socket); }};
};

// Starts sshd for each connection, as inetd would, so that none outlives its client. It offers either SFTP alone,
// starting in the folder that `put` writes to, or a shell with a cache folder of its own.
class SshServer {
 public:
  static constexpr const char* kProgram = "/usr/sbin/sshd";

  enum Service { sftp, shell };

  explicit SshServer(Service service = sftp) {
    if (getuid() == 0) std::filesystem::create_directories("/run/sshd");
    std::filesystem::create_directories(folder_.path("files"));
    host_key_ = make_key(folder_.path("host_key"), "ed25519");
    folder_.write("config",
                  fmt::format(R"(
      HostKey "{0}host_key"
      AuthorizedKeysFile "{0}authorized_keys"
      Subsystem sftp /usr/lib/openssh/sftp-server
      {1}
      StrictModes no
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      UsePAM no
      LoginGraceTime 20
    )",
                              folder_.path(),
                              service == sftp ? fmt::format("ForceCommand /usr/lib/openssh/sftp-server -d \"{}files\"",
                                                            folder_.path())
                                              : fmt::format("SetEnv \"RIDGE_CACHE_DIR={}files\"", folder_.path())));
  }

  // Returns the public key.
  std::string make_key(const std::string& path, const std::string& type) const {
    Process({"/usr/bin/ssh-keygen", "-q", "-t", type, "-N", "", "-f", path}, folder_.path()).wait();
    return read_file(path + ".pub");
  }
  void authorize(const std::string& public_key) const { folder_.write("authorized_keys", public_key); }
  std::string put(const std::string& name, std::string_view bytes) const {
    return folder_.write("files/" + name, bytes);
  }

  static std::string user() { return getpwuid(getuid())->pw_name; }
  const std::string& host_key() const { return host_key_; }
  int port() const { return listener_.port(); }
  void stop() const { listener_.stop(); }
  // Cuts the latest connection.
  void hang_up() const { shutdown(latest_socket_, SHUT_RDWR); }

 private:
  void serve(int socket) {
    latest_socket_ = socket;
    const std::string config = folder_.path("config");
    const std::string log = folder_.path("log");
    const std::array<const char*, 7> command = {kProgram, "-i", "-f", config.c_str(), "-E", log.c_str(), nullptr};
    std::array<char*, 1> environment{};
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) posix_spawn_file_actions_adddup2(&streams, socket, stream);
    pid_t child = 0;
    if (posix_spawn(&child, kProgram, &streams, nullptr, const_cast<char**>(command.data()), environment.data()) == 0) {
      waitpid(child, nullptr, 0);
    }
    posix_spawn_file_actions_destroy(&streams);
  }

  TemporaryFolder folder_;
  std::string host_key_;
  std::atomic<int> latest_socket_ = -1;
  Listener listener_{[this](int socket) { serve(socket); }};
};

}  // namespace ridge
