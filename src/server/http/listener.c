#include "server/http/listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include "base/text.h"

typedef struct addrinfo address_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(address_list, freeaddrinfo)

static tarn_error *bad_address(const char *address, const char *why) {
    g_autofree char *shown = text_excerpt(address, strlen(address));
    return error_hint(error_new(TARN_INVALID, "cannot listen on %s: %s", shown, why),
                      "write HOST:PORT, such as 127.0.0.1:7411 or [::1]:7411");
}

static tarn_error *resolve(const char *address, const char *colon, address_list **out) {
    if (!colon || colon == address ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL))
        return bad_address(address, "it needs a host and a port");
    size_t brackets = *address == '[' && colon[-1] == ']';
    g_autofree char *name = g_strndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
    int fault = getaddrinfo(name, colon + 1, &(address_list){.ai_socktype = SOCK_STREAM}, out);
    return fault ? bad_address(address, gai_strerror(fault)) : NULL;
}

static bool listen_at(int fd, const address_list *at, char port[static NI_MAXSERV]) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
           getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
           getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, NI_MAXSERV,
                       NI_NUMERICSERV) == 0;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
           IN_LOOPBACKNET;
}

tarn_error *listener_open(const listener_settings *settings, descriptor *fd, char **url) {
    const char *address = settings->address;
    const char *colon = strrchr(address, ':');
    g_autoptr(address_list) at = NULL;
    TRY(resolve(address, colon, &at));
    if (settings->why_only_loopback && !is_loopback(at->ai_addr))
        return error_hint(error_new(TARN_INVALID, "%s %s can be reached from other machines",
                                    settings->flag, address),
                          "%s", settings->why_only_loopback);
    char port[NI_MAXSERV];
    *fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || !listen_at(*fd, at, port))
        return error_hint(error_from_errno("cannot listen on %s", address),
                          "choose another address with %s; port 0 takes a free one",
                          settings->flag);
    *url = g_strdup_printf("%s://%.*s:%s", settings->scheme, (int)(colon - address), address, port);
    return NULL;
}
