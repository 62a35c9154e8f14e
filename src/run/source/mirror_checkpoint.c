#include "run/source/mirror_checkpoint.h"

#include "lake/records/cut_pins.h"

mirror_checkpoint mirror_checkpoint_parse(const json *stored, arena *memory) {
    return (mirror_checkpoint){.shape = json_text_at(stored, "shape"),
                               .hashed = json_to_texts(json_get(stored, "hashed"), memory),
                               .emptied = json_to_texts(json_get(stored, "emptied"), memory),
                               .key_mark = json_text_at(stored, "key_mark"),
                               .position = json_get(stored, "position"),
                               .is_unfinished = json_is_true(json_get(stored, "unfinished")),
                               .chunk = json_get(stored, "chunk"),
                               .is_followed = json_get(stored, FOLLOWED_SINCE) != NULL,
                               .followed_since =
                                   json_int(json_get(stored, FOLLOWED_SINCE), NO_VERSION)};
}

json *mirror_checkpoint_to_json(const mirror_checkpoint *c) {
    json *object = json_new_object();
    json_add(object, "shape", json_new_string(c->shape));
    json_add(object, "hashed", json_new_texts(c->hashed));
    if (c->key_mark)
        json_add(object, "key_mark", json_new_string(c->key_mark));
    if (*c->emptied)
        json_add(object, "emptied", json_new_texts(c->emptied));
    if (c->position)
        json_add(object, "position", json_copy(c->position));
    if (c->is_unfinished)
        json_add(object, "unfinished", json_new_boolean(true));
    if (c->chunk)
        json_add(object, "chunk", json_copy(c->chunk));
    if (c->is_followed)
        json_add(object, FOLLOWED_SINCE, json_new_int(c->followed_since));
    return object;
}
