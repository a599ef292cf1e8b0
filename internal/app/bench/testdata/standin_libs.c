/* A stand-in for libcuda and libnccl, for machines without a GPU. "GPU memory" is the
 * heap, and ranks meet in a shared file. It shows that the runner drives them rightly,
 * and nothing about speed.
 *
 * STANDIN_DIR holds that file. STANDIN_WRONG and STANDIN_DIE name a rank that gives one
 * wrong value in each result, or that is killed in its first collective. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GPUS = 3, MOST_FLOATS = 1 << 21 };

int cuInit(unsigned flags) { return 0; }
int cuGetErrorName(int result, const char **name) { *name = "STANDIN_ERROR"; return 0; }
int cuDeviceGetCount(int *count) { *count = GPUS; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal < GPUS ? 0 : 101; }
int cuDeviceGetPCIBusId(char *text, int length, int device) { snprintf(text, length, "FFFF:%02X:00.0", device); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuStreamCreate(void **stream, unsigned flags) { return 0; }
int cuStreamQuery(void *stream) { return 0; }
int cuMemAlloc_v2(void **pointer, size_t bytes) { return bytes <= 4 * MOST_FLOATS && (*pointer = malloc(bytes)) ? 0 : 2; }
int cuMemsetD32_v2(unsigned *to, unsigned word, size_t words) { while (words--) *to++ = word; return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }

typedef struct { char path[128]; } UniqueId;

static struct { atomic_int arrivals; float sent[GPUS][MOST_FLOATS]; } *shared;
static int self, ranks, meetings;
static float *receivers[GPUS];
static size_t part;

static int is_named(const char *variable) { return getenv(variable) && atoi(getenv(variable)) == self; }

static void meet(void) {
	if (is_named("STANDIN_DIE")) raise(SIGKILL);
	shared->arrivals++;
	for (meetings++; shared->arrivals < meetings * ranks;) usleep(200);
}

static int finish(float *last) {
	if (is_named("STANDIN_WRONG")) *last += 1;
	meet();
	return 0;
}

int ncclGetVersion(int *code) { *code = 29901; return 0; }
const char *ncclGetErrorString(int result) { return "the stand-in's error"; }
int ncclCommGetAsyncError(void *comm, int *result) { *result = 0; return 0; }
int ncclCommDestroy(void *comm) { return 0; }

int ncclGetUniqueId(UniqueId *id) {
	snprintf(id->path, sizeof id->path, "%s/XXXXXX", getenv("STANDIN_DIR"));
	return ftruncate(mkstemp(id->path), sizeof *shared) ? 2 : 0;
}

int ncclCommInitRank(void **comm, int count, UniqueId id, int rank) {
	self = rank, ranks = count;
	shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, open(id.path, O_RDWR), 0);
	/* As NCCL does, it logs unbuffered only to a file that it is given. */
	FILE *log = getenv("NCCL_DEBUG_FILE") ? fopen(getenv("NCCL_DEBUG_FILE"), "w") : stdout;
	if (log != stdout) setbuf(log, NULL);
	fprintf(log, "standin:1:1 [%d] NCCL INFO rank %d nranks %d - Init COMPLETE\n", rank, rank, count);
	return shared == MAP_FAILED ? 2 : 0;
}

static int sum(float *send, size_t sent, float *receive, size_t from, size_t count) {
	memcpy(shared->sent[self], send, 4 * sent);
	meet();
	for (size_t i = 0; i < count; i++) {
		receive[i] = 0;
		for (int rank = 0; rank < ranks; rank++) receive[i] += shared->sent[rank][from + i];
	}
	return finish(receive + count - 1);
}

int ncclAllReduce(float *send, float *receive, size_t count, int type, int op, void *comm, void *stream) {
	return sum(send, count, receive, 0, count);
}

int ncclReduceScatter(float *send, float *receive, size_t count, int type, int op, void *comm, void *stream) {
	return sum(send, count * ranks, receive, count * self, count);
}

int ncclAllGather(float *send, float *receive, size_t count, int type, void *comm, void *stream) {
	memcpy(shared->sent[self], send, 4 * count);
	meet();
	for (int rank = 0; rank < ranks; rank++) memcpy(receive + rank * count, shared->sent[rank], 4 * count);
	return finish(receive + ranks * count - 1);
}

int ncclGroupStart(void) { return 0; }

int ncclSend(float *send, size_t count, int type, int peer, void *comm, void *stream) {
	memcpy(shared->sent[self] + peer * count, send, 4 * count);
	return 0;
}

int ncclRecv(float *receive, size_t count, int type, int peer, void *comm, void *stream) {
	receivers[peer] = receive, part = count;
	return 0;
}

int ncclGroupEnd(void) {
	meet();
	for (int peer = 0; peer < ranks; peer++) memcpy(receivers[peer], shared->sent[peer] + self * part, 4 * part);
	return finish(receivers[ranks - 1] + part - 1);
}
