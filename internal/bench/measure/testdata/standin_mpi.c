// Joins the MPI job, exchanges messages between all ranks,
// and then becomes the program STANDIN. Open MPI is loaded at run time, so that
// building needs no headers and MPI_LIBRARY can name any version.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *mpi;

static void *find(const char *name) {
	void *symbol = mpi ? dlsym(mpi, name) : NULL;
	if (!symbol) {
		fprintf(stderr, "error: %s\n", dlerror());
		exit(1);
	}
	return symbol;
}

int main(int argc, char **argv) {
	const char *ranks = getenv("OMPI_COMM_WORLD_SIZE");
	if (ranks) {
		mpi = dlopen(MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
		int (*init)(int *, char ***) = find("MPI_Init");
		int (*alltoall)(void *, int, void *, void *, int, void *, void *) = find("MPI_Alltoall");
		int (*finalize)(void) = find("MPI_Finalize");
		void *byte = find("ompi_mpi_byte"), *world = find("ompi_mpi_comm_world");
		// Open MPI spreads a message of this size over all the interfaces that it has paired.
		const int bytes = 4 << 20;
		char *sent = calloc(atoi(ranks), bytes), *received = calloc(atoi(ranks), bytes);
		if (init(&argc, &argv) || alltoall(sent, bytes, byte, received, bytes, byte, world) || finalize()) return 1;
	}
	execv(STANDIN, argv);
	perror(STANDIN);
	return 1;
}
