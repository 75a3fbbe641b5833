package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.os.Shortage;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The native libraries, each loaded when first asked about. Load one before using its bindings, or their class fails
 * for good.
 */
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

    /** The library is not installed, or is too old. Trying again does not help. */
    public static final class MissingException extends IOException {
        private static final long serialVersionUID = 1;

        private MissingException(String message) {
            super(message);
        }
    }

    /** Loads the library. Any failure but a {@link MissingException} is a shortage, which may pass. */
    public void load() throws IOException {
        SymbolLookup lookup;
        try {
            lookup = SymbolLookup.libraryLookup(soname, Arena.global());
        } catch (IllegalArgumentException e) {
            try {
                Shortage.check();
            } catch (ErrnoException shortage) {
                throw new IOException(soname + " cannot be loaded now: " + Shortage.describe(shortage), shortage);
            }
            throw new MissingException(soname + " cannot be loaded; install rdma-core (Debian: " + packages + ")");
        } catch (IllegalCallerException e) {
            throw new MissingException(soname + " cannot be loaded; run java with --enable-native-access");
        }
        for (String symbol : newestSymbols) {
            if (lookup.find(symbol).isEmpty()) {
                throw new MissingException(soname + " lacks " + symbol + "; install rdma-core 33 or later");
            }
        }
    }

    /** Returns why the library cannot be loaded, with the remedy, or null if it can. */
    public @Nullable String problem() {
        try {
            load();
            return null;
        } catch (IOException e) {
            return e.getMessage();
        }
    }
}
