// Runs the filter of kalman.mf on Eigen's matrices, beside the same filter written in Eigen.
#include <Eigen/Core>
#include <Eigen/LU>
#include <cstdlib>
#include <iostream>

// After Eigen, the header has overloads for Eigen's types.
#include "kalman.h"

using Eigen::Matrix2d, Eigen::Matrix4d, Eigen::Vector2d, Eigen::Vector4d;

int main() {
  constexpr int steps = 1000;
  Matrix4d F = Matrix4d::Identity();
  F.topRightCorner<2, 2>().setIdentity();
  const Matrix4d Q = Vector4d(0, 0, 1e-5, 1e-5).asDiagonal();
  const Eigen::Matrix<double, 2, 4> H = Eigen::Matrix<double, 2, 4>::Identity();
  const Matrix2d R = Matrix2d::Identity() / 3;

  Eigen::Matrix2Xd fixes = Eigen::Matrix2Xd::Random(2, steps);
  for (int step = 0; step < steps; step++)
    fixes.col(step) += step * Vector2d(0.5, -0.25);

  Vector4d x = Vector4d::Zero(), eigen_x = x;
  Matrix4d P = 100 * Matrix4d::Identity(), eigen_P = P;
  for (int step = 0; step < steps; step++) {
    if (predict(F, Q, x, P, x, P) != MATFORGE_SUCCESS ||
        update(H, R, fixes.col(step), x, P, x, P) != MATFORGE_SUCCESS)
      return EXIT_FAILURE;

    eigen_x = F * eigen_x;
    eigen_P = F * eigen_P * F.transpose() + Q;
    const Matrix2d S = H * eigen_P * H.transpose() + R;
    const Eigen::Matrix<double, 4, 2> K = eigen_P * H.transpose() * S.inverse();
    const Matrix4d A = Matrix4d::Identity() - K * H;
    eigen_x += K * (fixes.col(step) - H * eigen_x);
    eigen_P = A * eigen_P * A.transpose() + K * R * K.transpose();
  }

  const bool agrees = x.isApprox(eigen_x, 1e-9) && P.isApprox(eigen_P, 1e-9);
  std::cout << "velocity " << x.tail<2>().transpose() << (agrees ? ", as" : ", unlike") << " in Eigen\n";
  return agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}
