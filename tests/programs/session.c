/* A program that uses a session and never calls MPI_Init, on two ranks. */
#include "expect.h"

int main(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm, reversed;
  int value = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Group_rank(group, &rank);
  open_expectations();
  note(__LINE__, "MPI_Session_init", 1, "");
  expect(MPI_Comm_create_from_group(group, "everyone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
  expect(MPI_Comm_split(comm, 0, -rank, &reversed));
  expect(MPI_Bcast(&value, 1, MPI_INT, 0, reversed), "bytes=4 root=1 comm=reversed");
  if (rank == 0) expect(MPI_Send(&value, 1, MPI_INT, 0, 3, reversed), "bytes=4 peer=1 tag=3");
  if (rank == 1) expect(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, reversed, MPI_STATUS_IGNORE), "bytes=4 peer=0");
  expect(MPI_Comm_free(&reversed));
  expect(MPI_Comm_free(&comm));
  MPI_Group_free(&group);
  expect(MPI_Session_finalize(&session));
  return fclose(expected);
}
