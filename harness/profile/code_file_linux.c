#include "harness/profile/code_file_linux.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/profile/frame_names.h"
#include "harness/profile/symbol_table.h"

/* In Go's moduledata, the address of the first function is this many pointers from the start. */
enum { GO_MODULE_TEXT_WORD = 22, DEEPEST_NAMESPACE = 16 };

struct CodeFile {
    char *path;
    Dwfl *dwfl;
    Dwfl_Module *module; /* NULL if the file is not ELF */
    Elf *elf;
    Dwarf_Addr bias; /* what libdw adds to the file's addresses */
    SymbolTable symbols;
    StringTable names;
    StringTable addresses; /* those that were looked up, in the order of `sites` */
    CodeSite *sites;
    size_t site_count;
};

/* libdw's own search would ask a debuginfod server, and wait for it. */
static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word link_crc, char **found) {
    (void)user, (void)name, (void)base, (void)path, (void)link, (void)link_crc;
    const unsigned char *id = NULL;
    GElf_Addr id_address = 0;
    Dwarf_Addr dwarf_bias = 0;
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    int length = dwfl_module_build_id(module, &id, &id_address);
    /* Once a debug file is open, a call asks for the file that it shares with others, which is not sought. */
    if (length < 2 || dwarf_bias != (Dwarf_Addr)-1)
        return -1;
    Buf by_id = {0};
    buf_puts(&by_id, "/usr/lib/debug/.build-id/");
    for (int i = 0; i < length; i++)
        buf_printf(&by_id, "%02x%s", id[i], i ? "" : "/");
    buf_puts(&by_id, ".debug");
    int fd = open(by_id.data, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        *found = buf_take(&by_id);
    buf_release(&by_id);
    return fd;
}

typedef struct {
    const char *name; /* NULL if there is no such section */
    GElf_Shdr header;
    Elf_Scn *section;
} Section;

/* Steps through the sections, from a zeroed one. */
static bool next_section(const CodeFile *file, Section *each) {
    size_t names = 0;
    each->section =
        file->elf && elf_getshdrstrndx(file->elf, &names) == 0 ? elf_nextscn(file->elf, each->section) : NULL;
    bool read = each->section && gelf_getshdr(each->section, &each->header);
    each->name = read ? elf_strptr(file->elf, names, each->header.sh_name) : NULL;
    return each->name != NULL;
}

static Section section_at(const CodeFile *file, uint64_t address) {
    Section each = {0};
    while (next_section(file, &each))
        if ((each.header.sh_flags & SHF_ALLOC) && each.header.sh_type != SHT_NOBITS &&
            address - each.header.sh_addr < each.header.sh_size)
            break;
    return each;
}

static bool read_at(const CodeFile *file, uint64_t address, void *bytes, size_t size) {
    Section found = section_at(file, address);
    const Elf_Data *data = found.name ? elf_rawdata(found.section, NULL) : NULL;
    if (!data || !data->d_buf || address - found.header.sh_addr + size > data->d_size)
        return false;
    memcpy(bytes, (const uint8_t *)data->d_buf + (address - found.header.sh_addr), size);
    return true;
}

/* In a position-independent program, a pointer's value may be only in its relocation. */
static uint64_t pointer_at(const CodeFile *file, uint64_t address) {
    uint64_t value = 0;
    read_at(file, address, &value, sizeof value);
    for (Section each = {0}; !value && next_section(file, &each);) {
        Elf_Data *data = each.header.sh_type == SHT_RELA ? elf_getdata(each.section, NULL) : NULL;
        GElf_Rela relocation;
        for (int i = 0; data && !value && gelf_getrela(data, i, &relocation); i++)
            if (relocation.r_offset == address)
                value = (uint64_t)relocation.r_addend;
    }
    return value;
}

static uint64_t go_text_start(const CodeFile *file, uint64_t table_address) {
    for (Section each = {0}; next_section(file, &each);)
        if (text_equal(each.name, ".go.module"))
            return pointer_at(file, each.header.sh_addr + GO_MODULE_TEXT_WORD * sizeof(uint64_t));
    return pointer_at(file, table_address + GO_TEXT_START_OFFSET);
}

/* Before Go 1.26, a C linker merged the table of a position-independent program into .data.rel.ro. */
static void read_go_table(CodeFile *file) {
    static const uint8_t AFTER_FIRST_BYTE[] = {0xff, 0xff, 0xff, 0, 0};
    bool is_go = false;
    for (Section each = {0}; next_section(file, &each);)
        is_go |= text_equal(each.name, ".go.buildinfo");
    for (Section each = {0}; is_go && next_section(file, &each);) {
        bool may_hold = text_ends_with(each.name, ".gopclntab") || text_equal(each.name, ".data.rel.ro");
        const Elf_Data *data = may_hold ? elf_rawdata(each.section, NULL) : NULL;
        const uint8_t *bytes = data ? data->d_buf : NULL;
        for (size_t at = 0; bytes && at + sizeof(uint64_t) <= data->d_size; at += sizeof(uint64_t)) {
            if ((bytes[at] & 0xfe) != 0xf0 ||
                memcmp(bytes + at + 1, AFTER_FIRST_BYTE, sizeof AFTER_FIRST_BYTE) != 0)
                continue;
            uint64_t text_start = go_text_start(file, each.header.sh_addr + at);
            if (text_start && symbol_table_add_go(&file->symbols, bytes + at, data->d_size - at, text_start))
                return;
        }
    }
}

/* libdw's own look-up reads the whole table for each address. Of a function's aliases, the shortest name is
 * the one that programs use. */
static void read_symbols(CodeFile *file) {
    int count = dwfl_module_getsymtab(file->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        GElf_Word section = 0;
        const char *name = dwfl_module_getsym_info(file->module, i, &symbol, &address, &section, NULL, NULL);
        if (name && section != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            symbol_table_add(&file->symbols,
                             (Symbol){address - file->bias, symbol.st_size, name, (unsigned)strlen(name)});
    }
    read_go_table(file);
    symbol_table_sort(&file->symbols);
}

CodeFile *code_file_open(const char *path) {
    static const Dwfl_Callbacks CALLBACKS = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    CodeFile *file = xcalloc(1, sizeof *file);
    file->path = xstrdup(path);
    int fd = *path == '/' ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    file->dwfl = fd < 0 ? NULL : dwfl_begin(&CALLBACKS);
    if (file->dwfl) {
        file->module = dwfl_report_elf(file->dwfl, path, path, fd, 0, true);
        dwfl_report_end(file->dwfl, NULL, NULL);
    }
    if (fd >= 0 && !file->module)
        close(fd);
    file->elf = file->module ? dwfl_module_getelf(file->module, &file->bias) : NULL;
    if (file->elf)
        read_symbols(file);
    return file;
}

/* Takes `name`. A helper's time counts as its caller's. */
static void add_frame(CodeFile *file, CodeSite *site, char *name, bool is_helper) {
    FrameKind kind = frame_kind(name, file->path);
    if (kind == FRAME_CODE && is_helper)
        kind = FRAME_RUNTIME;
    *PUSH(site->frames, site->count) = (Frame){string_table_keep(&file->names, name), kind};
    free(name);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool is_declared_inline(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Word how = DW_INL_not_inlined;
    dwarf_formudata(dwarf_attr_integrate(die, DW_AT_inline, &attribute), &how);
    return how == DW_INL_declared_inlined;
}

/* Finds the child that covers the address. Rust puts its functions inside namespaces, which cover nothing. */
static bool find_scope(Dwarf_Die *parent, Dwarf_Addr address, int depth, /* NOLINT(misc-no-recursion) */
                       Dwarf_Die *scope) {
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace && depth < DEEPEST_NAMESPACE &&
            find_scope(&child, address, depth + 1, scope))
            return true;
        bool has_code =
            tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
        if (has_code && dwarf_haspc(&child, address) == 1) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* Intrinsics are inlined functions too, and are left out: they are instructions to the person who wrote them.
 */
static void add_inlined(CodeFile *file, CodeSite *site, uint64_t address) {
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = dwfl_module_addrdie(file->module, address + file->bias, &bias);
    if (!unit)
        return;
    for (Dwarf_Die parent = *unit, scope; find_scope(&parent, address + file->bias - bias, 0, &scope);
         parent = scope) {
        const char *name = text_attribute(&scope, DW_AT_linkage_name);
        name = name ? name : text_attribute(&scope, DW_AT_name);
        if (!name || dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        const char *source = dwarf_decl_file(&scope);
        if (source && (text_ends_with(source, "intrin.h") || text_ends_with(source, "/arm_neon.h")))
            continue;
        bool is_helper = is_declared_inline(&scope) || (source && text_after(source, "/usr/include/"));
        add_frame(file, site, frame_name_of_symbol(name), is_helper);
    }
}

/* A timer's interrupt lands after the slow instruction, which is nearly all of a busy wait's time. */
static bool is_spin_hint(const CodeFile *file, uint64_t address) {
#ifdef __aarch64__
    static const uint8_t HINT[] = {0x3f, 0x20, 0x03, 0xd5}; /* yield */
#else
    static const uint8_t HINT[] = {0xf3, 0x90}; /* pause */
#endif
    uint8_t bytes[2 * sizeof HINT];
    return read_at(file, address - sizeof HINT, bytes, sizeof bytes) &&
           (memcmp(bytes, HINT, sizeof HINT) == 0 || memcmp(bytes + sizeof HINT, HINT, sizeof HINT) == 0);
}

static CodeSite look_up(CodeFile *file, uint64_t address) {
    CodeSite site = {.is_spin_hint = is_spin_hint(file, address)};
    const char *symbol = symbol_table_find(&file->symbols, address);
    const char *section = symbol ? NULL : section_at(file, address).name;
    if (symbol) {
        add_frame(file, &site, frame_name_of_symbol(symbol), false);
        /* The inner workings of a runtime tell nothing, and its debug information is slow to read. */
        if (frame_kind("", file->path) == FRAME_CODE)
            add_inlined(file, &site, address);
    } else {
        bool is_stub = section && text_after(section, ".plt");
        add_frame(file, &site, is_stub ? xstrdup("[plt]") : frame_name_of_file(file->path), false);
    }
    return site;
}

CodeSite code_file_site(CodeFile *file, uint64_t address) {
    char key[2 * sizeof address + 1];
    snprintf(key, sizeof key, "%" PRIx64, address);
    size_t number = string_table_add(&file->addresses, key);
    if (number == file->site_count)
        *PUSH(file->sites, file->site_count) = look_up(file, address);
    return file->sites[number];
}

void code_file_close(CodeFile *file) {
    for (size_t i = 0; i < file->site_count; i++)
        free(file->sites[i].frames);
    free(file->sites);
    string_table_release(&file->addresses);
    string_table_release(&file->names);
    symbol_table_release(&file->symbols);
    dwfl_end(file->dwfl);
    free(file->path);
    free(file);
}
