CREATE TABLE public.toolsift_audit (
    "position" bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    "time" double precision NOT NULL,
    record text NOT NULL
);
ALTER TABLE public.toolsift_audit ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.toolsift_audit_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.toolsift_bodies (
    "position" bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    handle text NOT NULL COLLATE pg_catalog."C",
    expires double precision NOT NULL,
    size bigint NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE public.toolsift_bodies ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.toolsift_bodies_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.toolsift_documents (
    kind text NOT NULL COLLATE pg_catalog."C",
    slot text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL,
    expires double precision,
    value text NOT NULL
);
CREATE TABLE public.toolsift_results (
    owner text NOT NULL COLLATE pg_catalog."C",
    handle text NOT NULL COLLATE pg_catalog."C",
    expires double precision NOT NULL,
    about text NOT NULL
);
CREATE TABLE public.toolsift_schema (
    version integer NOT NULL
);
CREATE TABLE public.toolsift_uses (
    "position" bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    "time" double precision NOT NULL,
    query text NOT NULL,
    tool text NOT NULL
);
ALTER TABLE public.toolsift_uses ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.toolsift_uses_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.toolsift_vector_sets (
    name text NOT NULL COLLATE pg_catalog."C",
    used double precision NOT NULL
);
CREATE TABLE public.toolsift_vectors (
    model text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    vector bytea NOT NULL
);
INSERT INTO public.toolsift_audit OVERRIDING SYSTEM VALUE VALUES (1, 'a1', 7, '{"id":"a1","time":7,"tool":"shop__refund"}');
INSERT INTO public.toolsift_bodies OVERRIDING SYSTEM VALUE VALUES (1, 'ann', 'r1', 100000000000, 5, '\x5b312c325d');
INSERT INTO public.toolsift_documents VALUES ('approval', 'shop/é\000000', 'shop/é\000000', NULL, '{"fingerprint":"abc"}');
INSERT INTO public.toolsift_documents VALUES ('approval', 'kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk17b16d8ef494060fefa36a6a41567b8c32d213a17e02b7eeae86158cc4495461', 'kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk', NULL, '{"long":true}');
INSERT INTO public.toolsift_documents VALUES ('ticket', 'spent', 'spent', 100000000000, '{}');
INSERT INTO public.toolsift_results VALUES ('ann', 'r1', 100000000000, '{"source":"shop__list"}');
INSERT INTO public.toolsift_schema VALUES (1);
INSERT INTO public.toolsift_uses OVERRIDING SYSTEM VALUE VALUES (1, 'ann', 5.5, 'refund \00d800', 'shop__refund');
INSERT INTO public.toolsift_vectors VALUES ('m', 'k', '\x0000803f');
SELECT pg_catalog.setval('public.toolsift_audit_position_seq', 1, true);
SELECT pg_catalog.setval('public.toolsift_bodies_position_seq', 1, true);
SELECT pg_catalog.setval('public.toolsift_uses_position_seq', 1, true);
ALTER TABLE ONLY public.toolsift_audit
    ADD CONSTRAINT toolsift_audit_id_key UNIQUE (id);
ALTER TABLE ONLY public.toolsift_audit
    ADD CONSTRAINT toolsift_audit_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.toolsift_bodies
    ADD CONSTRAINT toolsift_bodies_owner_handle_key UNIQUE (owner, handle);
ALTER TABLE ONLY public.toolsift_bodies
    ADD CONSTRAINT toolsift_bodies_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.toolsift_documents
    ADD CONSTRAINT toolsift_documents_pkey PRIMARY KEY (kind, slot);
ALTER TABLE ONLY public.toolsift_results
    ADD CONSTRAINT toolsift_results_pkey PRIMARY KEY (owner, handle);
ALTER TABLE ONLY public.toolsift_uses
    ADD CONSTRAINT toolsift_uses_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.toolsift_vector_sets
    ADD CONSTRAINT toolsift_vector_sets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.toolsift_vectors
    ADD CONSTRAINT toolsift_vectors_pkey PRIMARY KEY (model, key);
CREATE INDEX toolsift_audit_time ON public.toolsift_audit USING btree ("time", "position");
CREATE INDEX toolsift_bodies_expiry ON public.toolsift_bodies USING btree (expires, size);
CREATE INDEX toolsift_documents_expiry ON public.toolsift_documents USING btree (expires) WHERE (expires IS NOT NULL);
CREATE INDEX toolsift_results_expiry ON public.toolsift_results USING btree (expires);
CREATE INDEX toolsift_uses_owner ON public.toolsift_uses USING btree (owner, "time", "position");
