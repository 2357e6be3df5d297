#ifndef MATFORGE_EIGEN_SUPPORT
#define MATFORGE_EIGEN_SUPPORT
#include <type_traits>
#include <utility>

// An operand goes to C where it lies if its layout is the declared one, and otherwise through a copy.
namespace matforge_eigen {

using Eigen::Dynamic;
using Eigen::Index;

template <class Element, int Rows, int Cols, int Order, bool IsStrided, bool IsVector = false>
struct Matrix {
    typedef Element Scalar;
    static constexpr int rows = Rows, cols = Cols;
    static constexpr bool is_row_major = Order == Eigen::RowMajor, is_strided = IsStrided, is_vector = IsVector;
    // A small copy stays on the stack. Eigen allows a single row or column only one order.
    static constexpr bool is_small = Rows > 0 && Cols > 0 && Rows <= 1024 / (Cols > 0 ? Cols : 1);
    static constexpr int copy_rows = is_small ? Rows : Dynamic, copy_cols = is_small || IsVector ? Cols : Dynamic;
    static constexpr int copy_order = copy_cols == 1 ? Eigen::ColMajor : copy_rows == 1 ? Eigen::RowMajor : Order;
    typedef Eigen::Matrix<Scalar, copy_rows, copy_cols, copy_order> Copy;
};

template <class Element, int Size>
using Vector = Matrix<Element, Size, 1, Eigen::ColMajor, false, true>;

template <class Derived> Derived writable(Eigen::DenseBase<Derived> &);
template <class Reference> using Writable = decltype(writable(std::declval<Reference &>()));

// C sees f16 and bf16 as their bits.
template <class Element> Element *bits(Element *data) { return data; }
inline uint16_t *bits(Eigen::half *data) { return reinterpret_cast<uint16_t *>(data); }
inline uint16_t *bits(Eigen::bfloat16 *data) { return reinterpret_cast<uint16_t *>(data); }
inline const uint16_t *bits(const Eigen::half *data) { return reinterpret_cast<const uint16_t *>(data); }
inline const uint16_t *bits(const Eigen::bfloat16 *data) { return reinterpret_cast<const uint16_t *>(data); }

constexpr bool may_equal(Index first, Index second) { return first == Dynamic || second == Dynamic || first == second; }

template <class Given, class Declared, class Pointer>
class Operand {
protected:
    // A row serves as a vector too.
    static constexpr bool is_turned = Declared::is_vector && Given::RowsAtCompileTime == 1;
    static constexpr int fixed_rows = is_turned ? int(Given::ColsAtCompileTime) : int(Given::RowsAtCompileTime);
    static constexpr int fixed_cols = is_turned ? int(Given::RowsAtCompileTime) : int(Given::ColsAtCompileTime);
    typedef std::integral_constant<bool, (Given::Flags & Eigen::DirectAccessBit) != 0> HasStrides;

    Operand(const Given &given, Index rows, Index cols)
        : has_shape(given.rows() == (is_turned ? cols : rows) && given.cols() == (is_turned ? rows : cols)),
          data(nullptr), leading_dimension(Declared::is_row_major ? cols : rows) {}
    Operand(const Operand &) = delete;

    template <class Owner> bool borrow(Owner &, Index, Index, std::false_type) { return false; }

    template <class Owner> bool borrow(Owner &given, Index rows, Index cols, std::true_type) {
        const bool along_rows = Declared::is_row_major != is_turned;
        const Index step = along_rows ? given.colStride() : given.rowStride();
        const Index stride = along_rows ? given.rowStride() : given.colStride();
        const Index length = Declared::is_row_major ? cols : rows, lines = Declared::is_row_major ? rows : cols;
        if (length > 1 && step != 1)
            return false;
        if (lines > 1 && (Declared::is_strided ? stride < length : stride != length))
            return false;
        data = given.data();
        leading_dimension = lines > 1 ? stride : length;
        return true;
    }

    typename Declared::Copy copy;

public:
    static constexpr bool may_fit = std::is_same<typename Given::Scalar, typename Declared::Scalar>::value &&
                                    may_equal(fixed_rows, Declared::rows) && may_equal(fixed_cols, Declared::cols);
    bool has_shape;
    Pointer data;
    int64_t leading_dimension;
};

template <class Given, class Declared>
class Input : public Operand<Given, Declared, const typename Declared::Scalar *> {
    typedef Operand<Given, Declared, const typename Declared::Scalar *> Base;

public:
    Input(const Given &given, Index rows, Index cols = 1) : Base(given, rows, cols) {
        if (!this->has_shape || this->borrow(given, rows, cols, typename Base::HasStrides()))
            return;
        this->copy = given;
        this->data = this->copy.data();
    }
};

template <class Given, class Declared>
class Result : public Operand<Given, Declared, typename Declared::Scalar *> {
    typedef Operand<Given, Declared, typename Declared::Scalar *> Base;
    static_assert((Given::Flags & Eigen::LvalueBit) != 0, "a result must be writable");

    static bool can_resize(Index rows, Index cols) {
        const auto within = [](Index size, Index limit) { return limit == Dynamic || size <= limit; };
        return std::is_base_of<Eigen::PlainObjectBase<Given>, Given>::value &&
               may_equal(rows, Given::RowsAtCompileTime) && within(rows, Given::MaxRowsAtCompileTime) &&
               may_equal(cols, Given::ColsAtCompileTime) && within(cols, Given::MaxColsAtCompileTime);
    }

    Given *destination;

public:
    // Resizing waits for commit, as the same matrix may be an input.
    Result(Given &given, Index rows, Index cols = 1) : Base(given, rows, cols), destination(nullptr) {
        if (this->has_shape && this->borrow(given, rows, cols, typename Base::HasStrides()))
            return;
        this->has_shape = this->has_shape || (Base::is_turned ? can_resize(cols, rows) : can_resize(rows, cols));
        if (!this->has_shape)
            return;
        this->copy.resize(rows, cols);
        this->data = this->copy.data();
        destination = &given;
    }

    void commit() {
        if (destination)
            *destination = this->copy;
    }
};

} // namespace matforge_eigen
#endif
