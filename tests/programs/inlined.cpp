// The compiler inlines its wrapper, so that only the debug data knows of it.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

namespace boost::mpi {
[[gnu::always_inline]] inline void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
}

template <class T> struct Grid {
    int exchanges = 0;
    [[gnu::noinline]] void exchange(T) {
        boost::mpi::barrier();  // the site
        exchanges++;
    }
};

int main() {
    MPI_Init(nullptr, nullptr);
    Grid<double> grid;
    grid.exchange(1);
    MPI_Finalize();
    return grid.exchanges - 1;
}
