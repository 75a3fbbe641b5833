package dev.nettyrdma.agent.rewrite;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;

/** The calls from Netty's changed classes to the agent. */
public enum Hook {
    /** Takes a new handler and its loop, and returns the handler to use. */
    NEW_HANDLER,
    /** Takes a channel, a loop and a promise, and returns whether the agent has registered the channel. */
    REGISTER,
    /** Takes a loop and an iterator over its channels, and returns the iterator to use. */
    CHANNELS,
    /** Takes a converted channel and the arguments of {@code spliceTo}, and returns the promise among them. */
    SPLICE,
    /** Takes a file and the arguments of its {@code transferTo}, and returns the count. */
    TRANSFER,
    /** Takes the address that a UDP socket is about to be bound to, which may be null. */
    BIND_UDP;

    private static final String ENTRY_CLASS = "dev.nettyrdma.agent.Agent";
    private static final String ENTRY_FIELD = "hook";
    private static final Type OBJECT = Type.getType(Object.class);
    private static final Type CLASS = Type.getType(Class.class);

    public static void install(BiFunction<String, Object[], Object> hooks) throws ReflectiveOperationException {
        Class.forName(ENTRY_CLASS, false, ClassLoader.getSystemClassLoader())
                .getField(ENTRY_FIELD)
                .set(null, hooks);
    }

    /** As {@link #call}, with the arguments of the method that is being written behind the {@code first} values. */
    void callWithArguments(GeneratorAdapter code, List<Runnable> first) {
        List<Runnable> values = new ArrayList<>(first);
        Type[] types = code.getArgumentTypes();
        for (int i = 0; i < types.length; i++) {
            int index = i;
            values.add(() -> {
                code.loadArg(index);
                code.valueOf(types[index]);
            });
        }
        call(code, values.toArray(Runnable[]::new));
    }

    /**
     * Writes the call, which names only the JDK's types, so that it links in any loader or module. Each of {@code
     * values} pushes one object, and the result is left on the stack.
     */
    void call(GeneratorAdapter code, Runnable... values) {
        code.push(ENTRY_CLASS);
        code.push(false);
        code.invokeStatic(Type.getType(ClassLoader.class), Method.getMethod("ClassLoader getSystemClassLoader()"));
        code.invokeStatic(CLASS, Method.getMethod("Class forName(String, boolean, ClassLoader)"));
        code.push(ENTRY_FIELD);
        code.invokeVirtual(CLASS, Method.getMethod("java.lang.reflect.Field getField(String)"));
        code.push((String) null);
        code.invokeVirtual(Type.getType(java.lang.reflect.Field.class), Method.getMethod("Object get(Object)"));
        code.checkCast(Type.getType(BiFunction.class));
        code.push(name());
        code.push(values.length);
        code.newArray(OBJECT);
        for (int i = 0; i < values.length; i++) {
            code.dup();
            code.push(i);
            values[i].run();
            code.arrayStore(OBJECT);
        }
        code.invokeInterface(Type.getType(BiFunction.class), Method.getMethod("Object apply(Object, Object)"));
    }
}
