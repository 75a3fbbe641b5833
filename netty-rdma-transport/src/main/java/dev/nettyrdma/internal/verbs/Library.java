package dev.nettyrdma.internal.verbs;

import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The native libraries, each loaded when first asked about. Ask before touching its bindings, which would throw. */
public enum Library {
    VERBS("libibverbs.so.1", "libibverbs1 and ibverbs-providers", List.of("_ibv_query_gid_table")),
    MLX5("libmlx5.so.1", "ibverbs-providers", List.of("mlx5dv_is_supported")),
    EFA("libefa.so.1", "ibverbs-providers", List.of("efadv_create_qp_ex", "efadv_query_device", "efadv_query_ah"));

    private final String soname;
    private final String packages;

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<String> newestSymbols;

    Library(String soname, String packages, List<String> newestSymbols) {
        this.soname = soname;
        this.packages = packages;
        this.newestSymbols = newestSymbols;
    }

    public String soname() {
        return soname;
    }

    /** Returns why the library cannot be used, with the remedy, or null if it can. */
    public @Nullable String problem() {
        SymbolLookup lookup;
        try {
            lookup = SymbolLookup.libraryLookup(soname, Arena.global());
        } catch (IllegalArgumentException e) {
            return soname + " cannot be loaded; install rdma-core (Debian: " + packages + ")";
        } catch (IllegalCallerException e) {
            return soname + " cannot be loaded; run java with --enable-native-access";
        }
        for (String symbol : newestSymbols) {
            if (lookup.find(symbol).isEmpty()) {
                return soname + " lacks " + symbol + "; install rdma-core 33 or later";
            }
        }
        return null;
    }
}
