// Reads the file that Workload.save writes, and times a filter on it as workload.py describes.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

struct Pose {
  double x, y, yaw;  // m and rad; the map's lower-left corner is the origin
};

struct Update {
  Pose start, step;
  std::vector<double> angles, ranges;
};

class Workload {
 public:
  int width, height;
  double resolution;
  bool scattered;
  Pose mounting;
  std::vector<Pose> particles;
  std::vector<Update> updates;
  std::vector<std::int8_t> cells;

  explicit Workload(const char* path) : file_(path, std::ios::binary) {
    file_.exceptions(std::ios::failbit);
    width = read<double>();
    height = read<double>();
    const std::size_t particle_count = read<double>();
    updates.resize(read<double>());
    resolution = read<double>();
    scattered = read<double>();
    mounting = read<Pose>();
    particles = read<Pose>(particle_count);
    for (auto& update : updates) {
      update.start = read<Pose>();
      update.step = read<Pose>();
      update.angles = read<double>(read<double>());
      update.ranges = read<double>(update.angles.size());
    }
    cells = read<std::int8_t>(std::size_t(width) * height);
  }

  // One particle of the cloud that `update` starts from.
  Pose particle(const Update& update, std::size_t index) const {
    const Pose own = particles[index], centre = scattered ? Pose{} : update.start;
    return {centre.x + own.x, centre.y + own.y, centre.yaw + own.yaw};
  }

 private:
  std::ifstream file_;

  template <class T>
  std::vector<T> read(std::size_t count) {
    std::vector<T> values(count);
    file_.read(reinterpret_cast<char*>(values.data()), count * sizeof(T));
    return values;
  }

  template <class T>
  T read() {
    return read<T>(1)[0];
  }
};

template <class Action>
double seconds_for(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// `time_update` returns one update's seconds. The first pass only warms the caches.
template <class TimeUpdate>
double median_seconds(const Workload& work, TimeUpdate time_update) {
  std::vector<double> seconds;
  for (const auto& update : work.updates) time_update(update);
  for (const auto& update : work.updates) seconds.push_back(time_update(update));
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

// The most memory that this process has held. getrusage would count its parent's too.
inline double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;)
    if (word == "VmHWM:") status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}
