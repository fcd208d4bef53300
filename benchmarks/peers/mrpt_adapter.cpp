// Times MRPT's particle filter. Usage: mrpt_adapter WORKLOAD likelihood_field|beam|map
// Prints MRPT's version, the seconds, the peak memory in MB, and the mean error in m.
#include <mrpt/bayes/CParticleFilter.h>
#include <mrpt/maps/COccupancyGridMap2D.h>
#include <mrpt/obs/CActionCollection.h>
#include <mrpt/obs/CActionRobotMovement2D.h>
#include <mrpt/obs/CObservation2DRangeScan.h>
#include <mrpt/obs/CSensoryFrame.h>
#include <mrpt/random.h>
#include <mrpt/slam/CMonteCarloLocalization2D.h>
#include <mrpt/version.h>

#include <cstdio>

#include "workload.hpp"

using mrpt::maps::COccupancyGridMap2D;
using mrpt::poses::CPose2D;

static CPose2D to_mrpt(const Pose& pose) { return {pose.x, pose.y, pose.yaw}; }

static COccupancyGridMap2D::Ptr make_map(const Workload& work, bool beam_model) {
  auto map = COccupancyGridMap2D::Create(
      0, work.width * work.resolution, 0, work.height * work.resolution, work.resolution);
  for (int row = 0; row < work.height; ++row)
    for (int column = 0; column < work.width; ++column)
      if (const int cell = work.cells[std::size_t(row) * work.width + column]; cell >= 0)
        map->setCell(column, row, 1 - cell / 100.f);  // MRPT stores the chance of being free
  auto& options = map->likelihoodOptions;
  options.likelihoodMethod =
      beam_model ? COccupancyGridMap2D::lmRayTracing : COccupancyGridMap2D::lmLikelihoodField_Thrun;
  options.LF_decimation = options.rayTracing_decimation = 1;  // score every beam
  options.LF_stdHit = options.rayTracing_stdHit = 0.2f;
  return map;
}

static mrpt::obs::CSensoryFrame make_scan(const Workload& work, const Update& update) {
  auto scan = mrpt::obs::CObservation2DRangeScan::Create();
  const double first = update.angles.front(), last = update.angles.back();
  scan->aperture = last - first;  // centred on the sensor's x axis
  scan->sensorPose = mrpt::poses::CPose3D(to_mrpt(work.mounting) + CPose2D(0, 0, (first + last) / 2));
  scan->resizeScan(update.ranges.size());
  for (std::size_t beam = 0; beam < update.ranges.size(); ++beam) {
    scan->setScanRange(beam, update.ranges[beam]);
    scan->setScanRangeValidity(beam, true);
  }
  mrpt::obs::CSensoryFrame frame;
  frame.insert(scan);
  return frame;
}

int main(int, char** arguments) {
  const Workload work(arguments[1]);
  const std::string mode = arguments[2];
  mrpt::random::getRandomGenerator().randomize(0);

  mrpt::slam::CMonteCarloLocalization2D belief(work.particles.size());
  mrpt::bayes::CParticleFilter filter;
  filter.m_options.resamplingMethod = mrpt::bayes::CParticleFilter::prSystematic;
  filter.m_options.BETA = 2;  // resample at every update
  const double map_seconds =
      seconds_for([&] { belief.options.metricMap = make_map(work, mode == "beam"); });

  double error_sum = 0, updates_done = 0;
  const auto time_update = [&](const Update& update) {
    for (std::size_t index = 0; index < work.particles.size(); ++index)
      belief.m_particles[index] = {to_mrpt(work.particle(update, index)).asTPose(), 0};
    const auto scan = make_scan(work, update);
    CPose2D estimate;
    const double seconds = seconds_for([&] {
      mrpt::obs::CActionRobotMovement2D motion;
      motion.computeFromOdometry(to_mrpt(update.step), {});
      mrpt::obs::CActionCollection actions;
      actions.insert(motion);
      filter.executeOn(belief, &actions, &scan);
      estimate = std::get<1>(belief.getCovarianceAndMean());
    });
    error_sum += estimate.distanceTo(to_mrpt(update.start) + to_mrpt(update.step));
    ++updates_done;
    return seconds;
  };
  // MRPT allocates its likelihood field in the first update, and fills it as beams land.
  const double seconds = mode == "map" ? map_seconds + time_update(work.updates[0])
                                       : median_seconds(work, time_update);
  std::printf("%s %g %g %g\n", MRPT_version_str, seconds, peak_megabytes(), error_sum / updates_done);
}
