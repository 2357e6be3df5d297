// One step of a Kalman filter with Eigen's fixed sizes. The benchmark defines N, M, IS_LAZY and USES_LLT.
#include <Eigen/Dense>

template <int Rows, int Columns> using Matrix = Eigen::Matrix<double, Rows, Columns>;
template <int Rows, int Columns> using Input = Eigen::Map<const Matrix<Rows, Columns>, Eigen::Aligned64>;

#if IS_LAZY
#define TIMES(a, b) (a).lazyProduct(b)
#else
#define TIMES(a, b) ((a) * (b))
#endif

extern "C" void kernel(double *result, double *const *inputs) {
  Input<N, N> F(inputs[0]), P(inputs[1]), Q(inputs[2]);
  Input<M, N> H(inputs[3]);
  Input<M, M> R(inputs[4]);
  Input<N, 1> x(inputs[5]);
  Input<M, 1> z(inputs[6]);
  Eigen::Map<Matrix<N, N>, Eigen::Aligned64> P_next(result);
  Eigen::Map<Matrix<N, 1>> x_next(result + N * N);

  Matrix<N, 1> moved = TIMES(F, x);
  Matrix<N, N> FP = TIMES(F, P);
  Matrix<N, N> spread = Q;
  spread.noalias() += TIMES(FP, F.transpose());
  Matrix<M, N> G = TIMES(H, spread);
  Matrix<M, M> S = R;
  S.noalias() += TIMES(G, H.transpose());
#if USES_LLT
  Matrix<N, M> K = S.llt().solve(G).transpose();
#else
  Matrix<M, M> inverse = S.inverse();
  Matrix<N, M> K = TIMES(G.transpose(), inverse.transpose());
#endif
  Matrix<M, 1> surprise = z - TIMES(H, moved);
  x_next.noalias() = moved + TIMES(K, surprise);
  P_next.noalias() = spread - TIMES(K, G);
}
