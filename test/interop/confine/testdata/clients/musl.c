#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *get(const char *host) {
	static char reply[1000];
	const char request[] = "GET / HTTP/1.0\r\n\r\n";
	struct addrinfo *a, hints = {.ai_socktype = SOCK_STREAM};
	if (getaddrinfo(host, "8080", &hints, &a)) return "failed";
	int fd = socket(a->ai_family, SOCK_STREAM, 0);
	if (connect(fd, a->ai_addr, a->ai_addrlen) || write(fd, request, strlen(request)) < 0) return "failed";
	ssize_t n = recv(fd, reply, sizeof reply - 1, MSG_WAITALL);
	if (n < 5) return "failed";
	reply[n] = 0;
	return reply + n - 5;
}

int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++) puts(get(strtok(argv[i], "[]")));
}
