/* The table of devices, their addresses and the controls that change them. */
#include <arpa/inet.h>
#include <stdio.h>

#include "sim.h"

#define AS_PROPERTY(name, rc, efa, max) {#name, offsetof(struct properties, name), max},
static const struct {
    const char *name;
    size_t offset;
    int64_t max;
} properties[] = {SIMNIC_PROPERTIES(AS_PROPERTY)};

#define AS_RC_DEFAULT(name, rc, efa, max) rc,
#define AS_EFA_DEFAULT(name, rc, efa, max) efa,
static const struct properties rc_defaults = {SIMNIC_PROPERTIES(AS_RC_DEFAULT)};
static const struct properties efa_defaults = {SIMNIC_PROPERTIES(AS_EFA_DEFAULT)};

#define FOR_EACH_DEVICE(each) for (struct device *each = sim.devices; each < sim.devices + MAX_DEVICES; each++)

uint64_t device_guid(const struct device *device) {
    return htobe64(0x020053fffe4e0001ull + device_index(device));
}

struct device *device_named(const char *name) {
    FOR_EACH_DEVICE(device) {
        if (name && device->listed && strcmp(device->ibv.name, name) == 0) {
            return device;
        }
    }
    return NULL;
}

const struct gid *device_gid(const struct device *device, int64_t index) {
    return index >= 0 && index < device->is.gid_tbl_len && device->gids[index].present ? &device->gids[index] : NULL;
}

static bool shares_fabric(const struct device *device, const struct device *from) {
    return (device->listed || device->contexts > 0) && device->kind == from->kind;
}

static bool has_gid(const struct device *device, const union ibv_gid *gid) {
    for (int i = 0; i < device->is.gid_tbl_len; i++) {
        if (device->gids[i].present && memcmp(&device->gids[i].value, gid, sizeof *gid) == 0) {
            return true;
        }
    }
    return false;
}

struct device *device_with_gid(struct device *from, const union ibv_gid *gid) {
    if (has_gid(from, gid)) {
        return from;
    }
    struct device *found = NULL;
    FOR_EACH_DEVICE(device) {
        if (shares_fabric(device, from) && has_gid(device, gid) && !(found && found->listed)) {
            found = device;
        }
    }
    return found;
}

struct device *device_with_lid(struct device *from, uint16_t lid) {
    FOR_EACH_DEVICE(device) {
        if (shares_fabric(device, from) && lid != 0 && device->is.lid == lid) {
            return device;
        }
    }
    return NULL;
}

/* A device that comes back under its old name keeps its slot, so contexts that are still open follow it. */
static struct device *slot_for(const char *name, enum simnic_kind kind) {
    struct device *unused = NULL;
    FOR_EACH_DEVICE(device) {
        if (device->kind == kind && strcmp(device->ibv.name, name) == 0) {
            return device;
        }
        if (!unused && !device->listed && device->contexts == 0 && device->qp_count == 0) {
            unused = device;
        }
    }
    return unused;
}

static struct device *add(const char *name, enum simnic_kind kind) {
    struct device *device = slot_for(name, kind);
    if (!device) {
        return NULL;
    }
    bool efa = kind == SIMNIC_EFA;
    snprintf(device->ibv.name, sizeof device->ibv.name, "%s", name);
    snprintf(device->ibv.dev_name, sizeof device->ibv.dev_name, "uverbs%d", device_index(device));
    snprintf(device->ibv.ibdev_path, sizeof device->ibv.ibdev_path, "/nonexistent/simnic/%s", name); /* no sysfs */
    device->ibv.node_type = efa ? IBV_NODE_UNSPECIFIED : IBV_NODE_CA;
    device->ibv.transport_type = efa ? IBV_TRANSPORT_UNSPECIFIED : IBV_TRANSPORT_IB;
    device->kind = kind;
    device->listed = true;
    device->is = efa ? efa_defaults : rc_defaults;
    device->next_qpn = 0;

    union ibv_gid link_local = {.global = {htobe64(0xfe80ull << 48), device_guid(device)}};
    memset(device->gids, 0, sizeof device->gids);
    device->gids[0] = (struct gid) {link_local, kind == SIMNIC_ROCE ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_IB, true};
    if (kind == SIMNIC_ROCE) {
        device->gids[1] = (struct gid) {link_local, IBV_GID_TYPE_ROCE_V2, true};
    } else if (kind == SIMNIC_INFINIBAND) {
        device->is.lid = 1 + device_index(device);
    }
    return device;
}

static void add_address(struct device *device, int index, const char *address) {
    union ibv_gid gid;
    inet_pton(AF_INET6, address, gid.raw);
    device->gids[index] = (struct gid) {gid, IBV_GID_TYPE_ROCE_V1, true};
    device->gids[index + 1] = (struct gid) {gid, IBV_GID_TYPE_ROCE_V2, true};
}

static void remove_all(void) {
    FOR_EACH_DEVICE(device) {
        device->listed = false;
    }
}

static struct device *add_default(const char *name, enum simnic_kind kind) {
    struct device *device = add(name, kind);
    if (!device) {
        fputs("simnic: leaked contexts fill the device table\n", stderr);
        abort();
    }
    return device;
}

void devices_reset(void) {
    if (!sim.devices) {
        sim.devices = must_allocate(MAX_DEVICES * sizeof *sim.devices);
    }
    /* Forgetting idle slots makes the order of the list, GUIDs and LIDs the same after every reset. */
    FOR_EACH_DEVICE(device) {
        if (device->contexts == 0 && device->qp_count == 0) {
            device->ibv.name[0] = '\0';
        }
    }
    remove_all();
    struct device *first = add_default("mlx5_0", SIMNIC_ROCE);
    add_address(first, 2, "::ffff:127.0.0.1");
    add_address(first, 4, "::1");
    add_address(add_default("mlx5_1", SIMNIC_ROCE), 2, "::ffff:127.0.0.2");
    add_default("efa_0", SIMNIC_EFA);
    add_default("efa_1", SIMNIC_EFA)->is.cq_events = 0;
}

int simnic_add_device(const char *name, enum simnic_kind kind) {
    LOCK_SCOPE;
    if (!name || !*name || strlen(name) >= IBV_SYSFS_NAME_MAX || (unsigned) kind > SIMNIC_EFA) {
        return EINVAL;
    }
    if (device_named(name)) {
        return EEXIST;
    }
    return add(name, kind) ? 0 : ENOSPC;
}

int simnic_remove_device(const char *name) {
    LOCK_SCOPE;
    if (!name) {
        remove_all();
        return 0;
    }
    struct device *device = device_named(name);
    if (!device) {
        return ENODEV;
    }
    device->listed = false;
    return 0;
}

int simnic_set_property(const char *device_name, const char *name, int64_t value) {
    LOCK_SCOPE;
    struct device *device = device_named(device_name);
    if (!device) {
        return ENODEV;
    }
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        if (strcmp(properties[i].name, name) != 0) {
            continue;
        }
        if (value < 0 || value > properties[i].max) {
            return EINVAL;
        }
        bool was_active = device->is.port_state == IBV_PORT_ACTIVE;
        *(int64_t *) ((char *) &device->is + properties[i].offset) = value;
        if (was_active != (device->is.port_state == IBV_PORT_ACTIVE)) {
            raise_port_event(device, was_active ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
        }
        sim.changed = true;
        return 0;
    }
    return ENOENT;
}

int simnic_set_gid(const char *name, int index, const uint8_t *gid, int type) {
    LOCK_SCOPE;
    struct device *device = device_named(name);
    if (!device) {
        return ENODEV;
    }
    if (index < 0 || index >= device->is.gid_tbl_len || type < 0 || type > IBV_GID_TYPE_ROCE_V2) {
        return EINVAL;
    }
    device->gids[index] = (struct gid) {.type = type, .present = gid != NULL};
    if (gid) {
        memcpy(device->gids[index].value.raw, gid, sizeof(union ibv_gid));
    }
    raise_port_event(device, IBV_EVENT_GID_CHANGE);
    return 0;
}
