/* An intrusive, circular, doubly linked list. */
#ifndef SIMNIC_LIST_H
#define SIMNIC_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *prev, *next;
};

#define LIST_INIT(list) {&(list), &(list)}
#define CONTAINER(pointer, type, member) ((type *) ((char *) (pointer) - offsetof(type, member)))

/* Visits the elements, linked by their member `link`. The body may remove the current one and no other. */
#define FOR_EACH(type, item, head)                                                                           \
    for (struct list *at_ = (head)->next, *next_ = at_->next; at_ != (head); at_ = next_, next_ = at_->next) \
        for (type *item = CONTAINER(at_, type, link); item; item = NULL)

static inline void list_init(struct list *list) {
    list->prev = list->next = list;
}

static inline bool list_empty(const struct list *list) {
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *link) {
    link->prev = list->prev;
    link->next = list;
    list->prev->next = link;
    list->prev = link;
}

static inline void list_remove(struct list *link) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
}

#endif
